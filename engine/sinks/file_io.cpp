#include "engine/sinks/file_io.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <limits>

namespace gsttorch {
namespace {

// The locked byte lies past any content, since some network file systems keep readers out of a locked range.
int set_byte_lock(int descriptor, FileLock::Purpose purpose, int type) {
  struct flock range{};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = std::numeric_limits<off_t>::max() / 2 + static_cast<off_t>(purpose);
  range.l_len = 1;
  return fcntl(descriptor, F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

}  // namespace

struct stat FileDescriptor::status() const {
  struct stat file{};
  fstat(number_, &file);
  return file;
}

bool FileDescriptor::is_at(const std::string& path) const {
  const struct stat own = status();
  struct stat named{};
  return stat(path.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

std::string FileDescriptor::read_at(off_t offset, std::size_t bytes) const {
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(pread(number_, text.data(), bytes, offset), 0));
  return text;
}

int FileDescriptor::write_whole(std::string_view text) const {
  const WriteSignalBlocker blocker;
  for (off_t done = 0; done < std::ssize(text);) {
    const ssize_t written = ::write(number_, text.data() + done, text.size() - done);
    const int code = errno;
    if (written >= 0) {
      done += written;
    } else if (code != EINTR) {
      blocker.discard_signal();
      const off_t end = lseek(number_, 0, SEEK_CUR);
      if (done > 0 && end == status().st_size && ftruncate(number_, end - done) == 0) lseek(number_, 0, SEEK_END);
      return code;
    }
  }
  return 0;
}

FileLock::FileLock(const FileDescriptor& file, Purpose purpose, Mode mode) : purpose_(purpose) {
  const int code = set_byte_lock(file.get(), purpose, mode == Mode::shared ? F_RDLCK : F_WRLCK);
  if (code != EAGAIN && code != EACCES) descriptor_ = file.get();
}

// Closing the file would not release the lock if a child of the host process has inherited it.
FileLock::~FileLock() {
  if (descriptor_ >= 0) set_byte_lock(descriptor_, purpose_, F_UNLCK);
}

WriteSignalBlocker::WriteSignalBlocker() {
  sigemptyset(&blocked_);
  sigaddset(&blocked_, SIGPIPE);
  sigaddset(&blocked_, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked_, &before_);
}

WriteSignalBlocker::~WriteSignalBlocker() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

void WriteSignalBlocker::discard_signal() const {
  const timespec at_once{};
  sigtimedwait(&blocked_, nullptr, &at_once);
}

}  // namespace gsttorch
