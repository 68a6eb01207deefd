// The system calls that results files and the spool share.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace gsttorch {

// Owns a file descriptor, which is negative if it could not be opened.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // Returns all zeros if fstat fails.
  struct stat status() const;
  // Whether `path` leads to this file now.
  bool is_at(const std::string& path) const;
  // Returns fewer bytes at the end of the file, or after an error.
  std::string read_at(off_t offset, std::size_t bytes) const;
  // Writes all of `text` or, on a full disk, leaves none of it. Returns 0 or the errno.
  int write_whole(std::string_view text) const;

 private:
  int number_;
};

// An advisory lock on an open file description, so it also excludes other threads of this process. The kernel releases
// it when the process dies. The descriptor must outlive it.
class FileLock {
 public:
  // A file has two independent locks: one is held while the file is in use, and one while a line is appended.
  enum class Purpose : std::uint8_t { ownership, append };
  enum class Mode : std::uint8_t { shared, exclusive };

  FileLock() = default;
  // This does not wait. It succeeds on a file system that has no locks.
  FileLock(const FileDescriptor& file, Purpose purpose, Mode mode);
  FileLock(FileLock&& other) noexcept { *this = std::move(other); }
  FileLock& operator=(FileLock&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(purpose_, other.purpose_);
    return *this;
  }
  ~FileLock();

  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
  Purpose purpose_ = Purpose::ownership;
};

// Blocks SIGPIPE and SIGXFSZ in this thread, so that a write fails instead of ending the host process. A plugin must
// not change the process's signal handlers.
class WriteSignalBlocker {
 public:
  WriteSignalBlocker();
  ~WriteSignalBlocker();
  WriteSignalBlocker(const WriteSignalBlocker&) = delete;
  WriteSignalBlocker& operator=(const WriteSignalBlocker&) = delete;

  // Call this after a write has failed.
  void discard_signal() const;

 private:
  sigset_t blocked_{};
  sigset_t before_{};
};

}  // namespace gsttorch
