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

  // All zeros if the system cannot tell.
  struct stat status() const;
  // Whether `path` leads to this file now.
  bool is_at(const std::string& path) const;
  // Fewer bytes at the end of the file, or if it cannot be read.
  std::string read_at(off_t offset, std::size_t bytes) const;
  // Writes all of `text` or, on a full disk, leaves none of it. Returns 0 or the errno.
  int write_whole(std::string_view text) const;

 private:
  int number_;
};

// An advisory lock that belongs to an open file, so it also parts the threads of one process. The kernel releases it
// when the process dies. The descriptor must outlive it.
class FileLock {
 public:
  // A file has two locks, which are independent.
  enum class Purpose : std::uint8_t { claim, turn };
  enum class Mode : std::uint8_t { shared, exclusive };

  FileLock() = default;
  // Does not wait. It succeeds on a file system that has no locks.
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
  Purpose purpose_ = Purpose::claim;
};

// A closed pipe or a limit on file sizes would end the host process with a signal, and how the process handles signals
// is not a plugin's to change. While this lives, the thread's writes fail instead.
class WriteSignalShield {
 public:
  WriteSignalShield();
  ~WriteSignalShield();
  WriteSignalShield(const WriteSignalShield&) = delete;
  WriteSignalShield& operator=(const WriteSignalShield&) = delete;

  // To be called after a write that failed.
  void discard_signal() const;

 private:
  sigset_t shielded_{};
  sigset_t before_{};
};

}  // namespace gsttorch
