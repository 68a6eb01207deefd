#include "engine/sinks/file/results_file.hpp"

#include <fcntl.h>

#include <filesystem>
#include <thread>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/file/results_format.hpp"

namespace gsttorch {
namespace {

// Polls for up to a tenth of a second, so that another program can finish its step.
template <class Condition>
bool wait_briefly_for(const Condition& condition) {
  constexpr int kTries = 50;
  for (int tries = 0; tries < kTries; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

}  // namespace

std::shared_ptr<LineWriter> ResultsFile::share(const std::string& location, bool append) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<ResultsFile>> in_use;
  const std::scoped_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.expired(); });
  const std::filesystem::path path = std::filesystem::absolute(location);
  for (const auto& entry : in_use) {
    const std::shared_ptr<ResultsFile> earlier = entry.lock();
    std::error_code ignored;
    if (!earlier || (path != earlier->path_ && !std::filesystem::equivalent(path, earlier->path_, ignored))) continue;
    const std::scoped_lock its_lock(earlier->mutex_);
    if (append) earlier->replaces_ = false;
    return earlier;
  }
  auto made = std::make_shared<ResultsFile>(location, append);
  in_use.push_back(made);
  return made;
}

ResultsFile::ResultsFile(const std::string& location, bool append)
    : path_(std::filesystem::absolute(location)),
      name_(concat('"', location, '"')),
      mode_(append ? FileLock::Mode::shared : FileLock::Mode::exclusive),
      replaces_(!append) {
  open_path();
}

// An unused file is removed, since it would look like the result of a run with no frames.
ResultsFile::~ResultsFile() {
  if (!was_created_ || has_begun_) return;
  ownership_ = {};
  const FileLock alone(file_, FileLock::Purpose::ownership, FileLock::Mode::exclusive);
  if (alone && file_.status().st_size == 0 && file_.is_at(path_)) unlink(path_.c_str());
}

void ResultsFile::open_path() {
  constexpr int kFlags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;
  FileDescriptor file(::open(path_.c_str(), kFlags | O_EXCL, 0666));
  was_created_ = static_cast<bool>(file);
  if (!file) file = FileDescriptor(::open(path_.c_str(), kFlags, 0666));
  if (!file) fail(name_, errno);
  FileLock ownership;
  const bool is_owned = wait_briefly_for([&] {
    ownership = FileLock(file, FileLock::Purpose::ownership, mode_);
    return static_cast<bool>(ownership);
  });
  if (!is_owned) {
    throw Error(Error::Kind::output, concat("Another process is writing results to ", name_,
                                            ". Give each its own location=, or set append=true in both."));
  }
  require_results_format(file);
  ownership_ = std::move(ownership);
  file_ = std::move(file);
  Log(LogTopic::sink).info(was_created_ ? "Created " : "Opened ", name_);
}

void ResultsFile::require_results_format(const FileDescriptor& file) const {
  if (S_ISREG(file.status().st_mode) && holds_only_results(file)) return;
  throw Error(Error::Kind::output, concat(name_,
                                          " holds something other than torchpublish's results, and was left as it "
                                          "is. Set location= to another file, or remove this one."));
}

bool ResultsFile::write(std::string_view line, const std::atomic<bool>& cancel) {
  const std::scoped_lock lock(mutex_);
  follow_rotation();
  // Appending processes take a lock, or one might mistake another's unfinished line for a torn one.
  FileLock append_lock;
  while (mode_ == FileLock::Mode::shared && !append_lock) {
    append_lock = FileLock(file_, FileLock::Purpose::append, FileLock::Mode::exclusive);
    if (!append_lock && cancel) return false;
    if (!append_lock) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  begin();
  end_last_line();
  if (const int code = file_.write_whole(line); code != 0) fail(name_, code);
  return true;
}

void ResultsFile::commit() {
  const std::scoped_lock lock(mutex_);
  if (has_begun_) return;
  follow_rotation();
  begin();
}

void ResultsFile::follow_rotation() {
  if (file_.is_at(path_)) return;
  Log(LogTopic::sink).info(name_, " was rotated or removed");
  // A log rotator creates the new file itself, and would truncate or move one that we had created first.
  wait_briefly_for([&] { return access(path_.c_str(), F_OK) == 0; });
  if (!file_.is_at(path_)) open_path();
}

void ResultsFile::begin() {
  if (has_begun_) return;
  // The file is checked again, since hours may have passed since it was opened.
  require_results_format(file_);
  if (replaces_ && ftruncate(file_.get(), 0) != 0) fail(name_, errno);
  Log(LogTopic::sink).debug(replaces_ ? "Replacing the lines in " : "Appending to ", name_);
  has_begun_ = true;
}

void ResultsFile::end_last_line() {
  const auto has_open_line = [&] {
    const std::string last = file_.read_at(file_.status().st_size - 1, 1);
    return !last.empty() && last != "\n";
  };
  if (!has_open_line()) return;
  const std::optional<off_t> torn = start_of_torn_line(file_);
  // An append-only file cannot be truncated, so its torn line gets a newline instead.
  if (torn && ftruncate(file_.get(), *torn) == 0 && !has_open_line()) return;
  if (const int code = file_.write_whole("\n"); code != 0) fail(name_, code);
}

}  // namespace gsttorch
