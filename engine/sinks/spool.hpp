#pragma once

#include <condition_variable>
#include <thread>

#include "engine/sinks/spool_file.hpp"

namespace gsttorch {

// An event's record in a spool file. The event stays there for the next start, unless it is marked as done.
class SpoolEntry {
 public:
  SpoolEntry() = default;
  SpoolEntry(std::shared_ptr<SpoolFile> file, off_t offset) : file_(std::move(file)), offset_(offset) {}

  explicit operator bool() const { return file_ != nullptr; }
  // Call this once, on any one of the copies.
  void mark_done() const {
    if (file_) file_->mark_done(offset_);
  }

 private:
  std::shared_ptr<SpoolFile> file_;
  off_t offset_ = 0;
};

// A copy on disk of the events that one destination has not confirmed. Any number of elements and processes may use
// the same folder: each writes files of its own, and takes over those whose writer has gone. Thread-safe.
class Spool {
 public:
  struct Event {
    std::string payload;
    SpoolEntry spool_entry;
  };
  struct Recovered {
    std::vector<Event> events;  // Oldest first.
    std::size_t damaged = 0;
    bool has_more = false;
  };

  // Returns gst-torch/spool in the user's state folder.
  static std::filesystem::path default_root();
  // Makes the folder if it is missing. Throws Error unless it can be written.
  static void require_usable(const std::filesystem::path& root);

  // The folder is made with the first event.
  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  const std::filesystem::path& folder() const { return folder_; }

  // The payload must have no newline. It survives a crash once this returns, and a power cut soon after. Throws Error.
  SpoolEntry add(std::string_view payload);
  // Takes over the events of earlier runs, up to `room` bytes. If it throws an Error, it has taken none.
  Recovered recover(std::size_t room);

 private:
  std::vector<std::filesystem::path> list_files() const;
  void sync_until(const std::stop_token& stop);

  const std::filesystem::path folder_;

  std::mutex mutex_;  // Lock it before a file's mutex.
  std::condition_variable_any written_;
  // A file stays open as long as one of its entries exists.
  std::weak_ptr<SpoolFile> current_;
  std::vector<std::weak_ptr<SpoolFile>> unsynced_;
  std::jthread syncer_;  // This thread syncs, so that neither video nor delivery waits for the disk.
};

}  // namespace gsttorch
