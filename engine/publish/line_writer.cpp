#include "engine/publish/line_writer.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <filesystem>
#include <map>
#include <system_error>

#include "engine/error.hpp"
#include "engine/text.hpp"

namespace gsttorch {
namespace {

// How often a stalled write looks whether it should give up.
constexpr std::chrono::milliseconds kGlance(50);
constexpr int kForLines = O_WRONLY | O_APPEND | O_CLOEXEC;

[[noreturn]] void fail(const std::string& name, int code) {
  const char* remedy = "Set location= to a file that you may write, in a folder that exists.";
  if (code == EPIPE) remedy = "The program that read them has gone.";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) remedy = "Make room, or set location= to another disk.";
  throw Error(Error::Kind::output,
              concat("Cannot write results to ", name, ": ", std::generic_category().message(code), ". ", remedy));
}

// SIGPIPE would end the host process, and how the process handles signals is not a plugin's to change.
class PipeSignalShield {
 public:
  PipeSignalShield() {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }
  ~PipeSignalShield() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  PipeSignalShield(const PipeSignalShield&) = delete;
  PipeSignalShield& operator=(const PipeSignalShield&) = delete;

  void discard_signal() const {
    const timespec at_once{};
    sigtimedwait(&pipe_, nullptr, &at_once);
  }

 private:
  sigset_t pipe_{};
  sigset_t before_{};
};

std::string name_of(const std::string& location) {
  return location == "-" ? "standard output" : concat('"', location, '"');
}

// The process's one writer for what `descriptor` leads to. If that is negative, errno says why.
std::shared_ptr<LineWriter> writer_for(int descriptor, const std::string& name, bool append) {
  if (descriptor < 0) fail(name, errno);
  auto writer = std::make_shared<LineWriter>(descriptor, name);
  struct stat file{};
  if (fstat(descriptor, &file) != 0) fail(name, errno);

  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, std::weak_ptr<LineWriter>> in_use;
  const std::scoped_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<LineWriter>& entry = in_use[{file.st_dev, file.st_ino}];
  if (std::shared_ptr<LineWriter> earlier = entry.lock()) return earlier;
  if (!append && S_ISREG(file.st_mode) && ftruncate(descriptor, 0) != 0) fail(name, errno);
  entry = writer;
  return writer;
}

}  // namespace

std::shared_ptr<LineWriter> LineWriter::open(const std::string& location, bool append) {
  if (const std::size_t scheme = location.find("://"); scheme != std::string::npos) {
    // The rest of an address may hold a password.
    throw Error(Error::Kind::bad_setting,
                concat("Cannot publish to ", location.substr(0, scheme),
                       ":// addresses. Set location= to a file's path, - for standard output, or mqtt://HOST/TOPIC."));
  }
  const std::string name = name_of(location);
  if (location == "-") return writer_for(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), name, true);
  if (std::error_code ignored; std::filesystem::is_fifo(location, ignored)) return open_pipe(location);
  const int descriptor = ::open(location.c_str(), kForLines | O_CREAT, 0666);
  if (descriptor < 0 && location.find('@', location.find(':')) != std::string::npos) {
    throw Error(Error::Kind::bad_setting,
                "Cannot write results to a location that looks like a login. For a broker, write "
                "mqtt://USER:PASSWORD@HOST/TOPIC. For a file, name one in a folder that exists.");
  }
  return writer_for(descriptor, name, append);
}

std::shared_ptr<LineWriter> LineWriter::open_pipe(const std::string& path) {
  const std::string name = name_of(path);
  // A blocking open would wait for the reader, and nothing could end that wait.
  const int descriptor = ::open(path.c_str(), kForLines | O_NONBLOCK);
  if (descriptor < 0 && (errno == ENXIO || errno == ENOENT)) return nullptr;
  return writer_for(descriptor, name, true);
}

LineWriter::LineWriter(int descriptor, std::string name)
    : descriptor_(descriptor), name_(std::move(name)), may_stall_(lseek(descriptor, 0, SEEK_CUR) < 0) {}

LineWriter::~LineWriter() {
  close(descriptor_);
}

bool LineWriter::write(std::string_view line, const std::atomic<bool>& give_up) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(kGlance)) {
    if (give_up) return false;
  }
  if (!send_unlocked(give_up)) return false;
  unsent_ = line;
  return send_unlocked(give_up);
}

// Standard output is shared with others, so it cannot be made non-blocking. A pipe that polls as writable takes
// PIPE_BUF bytes without blocking.
bool LineWriter::send_unlocked(const std::atomic<bool>& give_up) {
  while (!unsent_.empty()) {
    pollfd room{descriptor_, POLLOUT, 0};
    if (may_stall_ && poll(&room, 1, kGlance.count()) <= 0) {
      if (give_up) return false;
      continue;
    }
    const PipeSignalShield shield;
    const std::size_t most = may_stall_ ? PIPE_BUF : unsent_.size();
    const ssize_t written = ::write(descriptor_, unsent_.data(), std::min(unsent_.size(), most));
    const int code = errno;
    if (written >= 0) {
      unsent_.erase(0, written);
    } else if (code != EINTR && code != EAGAIN) {
      if (code == EPIPE) shield.discard_signal();
      fail(name_, code);
    }
  }
  return true;
}

}  // namespace gsttorch
