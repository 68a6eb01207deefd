#pragma once

#include <condition_variable>
#include <thread>

#include "engine/sinks/spool_file.hpp"

namespace gsttorch {

// An event's place on disk. The event stays there, for the next start, unless it is struck out.
class SpoolTicket {
 public:
  SpoolTicket() = default;
  SpoolTicket(std::shared_ptr<SpoolFile> file, off_t offset) : file_(std::move(file)), offset_(offset) {}

  explicit operator bool() const { return file_ != nullptr; }
  // Once, for all copies together.
  void strike() const {
    if (file_) file_->strike(offset_);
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
    SpoolTicket ticket;
  };
  struct Leftovers {
    std::vector<Event> events;  // Oldest first.
    std::size_t damaged = 0;
    bool has_more = false;
  };

  // gst-torch/spool in the user's state folder.
  static std::filesystem::path default_root();
  // Makes the folder if it is missing. Throws Error unless it can be written.
  static void require_usable(const std::filesystem::path& root);

  // The folder is made with the first event.
  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  // The payload has no newline. It outlasts the process on return, and a power cut soon after. Throws Error.
  SpoolTicket add(std::string_view payload);
  // Takes over what earlier runs have left, as far as it fits in `room` bytes. Throws Error, and then takes nothing.
  Leftovers adopt(std::size_t room);

 private:
  std::vector<std::filesystem::path> list_files() const;
  void sync_until(const std::stop_token& stop);

  const std::filesystem::path folder_;

  std::mutex mutex_;  // Comes before a file's own.
  std::condition_variable_any written_;
  // A file lives as long as its tickets do.
  std::weak_ptr<SpoolFile> current_;
  std::vector<std::weak_ptr<SpoolFile>> unsynced_;
  std::jthread syncer_;  // So that neither video nor delivery waits for the disk.
};

}  // namespace gsttorch
