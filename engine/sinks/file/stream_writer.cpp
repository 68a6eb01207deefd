#include "engine/sinks/file/stream_writer.hpp"

#include <fcntl.h>
#include <poll.h>

#include <climits>
#include <map>

#include "engine/core/log.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

std::shared_ptr<LineWriter> StreamWriter::share(FileDescriptor output, const std::string& name) {
  if (!output) fail(name, errno);
  if ((fcntl(output.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) fail(name, EBADF);
  const struct stat file = output.status();

  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, std::weak_ptr<LineWriter>> in_use;
  const std::scoped_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<LineWriter>& entry = in_use[{file.st_dev, file.st_ino}];
  std::shared_ptr<LineWriter> writer = entry.lock();
  if (!writer) entry = writer = std::make_shared<StreamWriter>(std::move(output), name);
  return writer;
}

StreamWriter::StreamWriter(FileDescriptor output, std::string name)
    : output_(std::move(output)), name_(std::move(name)), is_file_(S_ISREG(output_.status().st_mode)) {
  Log(LogTopic::sink).info("Writing to ", name_);
  if (!is_file_) return;
  reader_ = FileDescriptor(::open(concat("/proc/self/fd/", output_.get()).c_str(), O_RDONLY | O_CLOEXEC));
  // The lock keeps a torchpublish in another process from replacing the file.
  ownership_ = FileLock(reader_, FileLock::Purpose::ownership, FileLock::Mode::shared);
}

bool StreamWriter::write(std::string_view line, const std::atomic<bool>& cancel) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(kPollInterval)) {
    if (cancel) return false;
  }
  if (is_file_) {
    write_to_file(line);
    return true;
  }
  if (!send_unlocked(cancel)) return false;
  unsent_ = line;
  return send_unlocked(cancel);
}

void StreamWriter::write_to_file(std::string_view line) {
  bool follows_open_line = false;
  if (!std::exchange(has_begun_, true)) {
    const std::string last = reader_.read_at(lseek(output_.get(), 0, SEEK_END) - 1, 1);
    follows_open_line = !last.empty() && last != "\n";
  }
  const int code = follows_open_line ? output_.write_whole(concat('\n', line)) : output_.write_whole(line);
  if (code != 0) fail(name_, code);
}

// Standard output is shared with others, so it cannot be made non-blocking. A pipe that polls as writable takes
// PIPE_BUF bytes without blocking.
bool StreamWriter::send_unlocked(const std::atomic<bool>& cancel) {
  while (!unsent_.empty()) {
    pollfd room{output_.get(), POLLOUT, 0};
    if (poll(&room, 1, kPollInterval.count()) <= 0) {
      if (cancel) return false;
      continue;
    }
    const WriteSignalBlocker blocker;
    const ssize_t written = ::write(output_.get(), unsent_.data(), std::min<std::size_t>(unsent_.size(), PIPE_BUF));
    const int code = errno;
    if (written >= 0) {
      unsent_.erase(0, written);
    } else if (code != EINTR && code != EAGAIN) {
      blocker.discard_signal();
      fail(name_, code);
    }
  }
  return true;
}

}  // namespace gsttorch
