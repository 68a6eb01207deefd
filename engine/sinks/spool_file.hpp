#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// One file of a spool, which is locked while this object exists. The file is removed once no event waits in it.
// docs/mqtt.md describes the format. Thread-safe.
class SpoolFile {
 public:
  struct Record {
    off_t offset = 0;
    std::string payload;
  };
  struct Contents {
    std::vector<Record> waiting;
    std::size_t damaged = 0;
  };

  static constexpr std::string_view kSuffix = ".spool";

  // Its name sorts after those of earlier files. Throws std::system_error.
  static std::shared_ptr<SpoolFile> create(const std::filesystem::path& folder);
  // Returns null if the file is in use or is gone. Throws std::system_error.
  static std::shared_ptr<SpoolFile> take_over(const std::filesystem::path& path);

  SpoolFile(std::filesystem::path path, FileDescriptor file);

  // Call this once, after take_over(). Throws Error for a newer format, and std::system_error.
  Contents load();
  // Returns the record's offset, or nothing if the file takes no more. Throws std::system_error.
  std::optional<off_t> append(std::string_view payload);
  // Marks a record as delivered or dropped.
  void mark_done(off_t offset);
  // Returns once the events would outlast a power cut.
  void sync() const;

 private:
  bool is_ours() const;
  void remove_if_done();

  const std::filesystem::path path_;
  const FileDescriptor file_;
  const FileLock ownership_;

  std::mutex mutex_;
  std::size_t waiting_ = 0;
  bool is_sealed_ = false;
};

}  // namespace gsttorch
