// Keeps events in a file until all classes are known, and gives them back in the order of their times.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>

#include "apps/survey/statistics.hpp"

namespace gsttorch::app::survey {

class EventSpool {
 public:
  // One input's events.
  struct Batch {
    std::streamoff start = 0;
    std::uint64_t count = 0;
    double earliest = 0;
    double latest = 0;
    double most_late = 0;  // An event is decided some time after it happens, so it may come after later ones.
  };

  // The file has no name, so nothing is left of it.
  explicit EventSpool(const std::filesystem::path& folder);

  // Finish one batch before starting another, and all before replaying any.
  void add(Batch& batch, const Event& event);
  void replay(const Batch& batch, const std::function<void(const Event&)>& take);

 private:
  Event read_event();
  void check() const;

  std::filesystem::path path_;
  std::fstream file_;
};

}  // namespace gsttorch::app::survey
