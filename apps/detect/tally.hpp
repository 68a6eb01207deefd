// Adds up what the JSON Lines hold, for the table at the end of a run.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gsttorch::app {

struct ClassTally {
  std::uint64_t detections = 0;  // A box that the tracker predicted is none.
  std::uint64_t tracks = 0;
  std::uint64_t inputs = 0;
};

// How often each answer came, by the attribute's name.
struct AnswerCounts {
  void add(const std::string& attribute, const std::string& answer, std::uint64_t count);
  void add(const std::map<std::string, std::string>& answers);

  std::map<std::string, std::map<std::string, std::uint64_t>> attributes;
};

// Each answer of a track is a vote of all looks so far, so only its last one counts.
class TrackAnswers {
 public:
  using Answers = std::map<std::string, std::string>;  // By the attribute's name.

  // If it holds too many tracks, those that have been gone longest move to `counts`.
  void update(std::int64_t track, const Answers& answers, AnswerCounts& counts);
  void add_to(AnswerCounts& counts) const;

 private:
  struct Track {
    Answers answers;
    std::uint64_t last_update = 0;
  };

  std::map<std::int64_t, Track> tracks_;
  std::uint64_t updates_ = 0;
};

struct InputTally {
  // Returns false for a closing line, which is no frame.
  bool add(std::string_view line);

  bool is_tracked = false;  // Then an object's answers count once, and only if it gets a track.
  std::uint64_t frames = 0;
  std::map<std::string, ClassTally> classes;
  AnswerCounts answers;
  TrackAnswers track_answers;
  std::int64_t newest_track = -1;  // Track ids rise, so no set of them grows while a camera runs.
  std::string last_line;           // It holds the zones' totals.
};

class RunTally {
 public:
  // Any thread may call it.
  void add(const InputTally& input);

  std::uint64_t frames() const;
  void print(bool has_objects, bool has_tracks) const;

 private:
  struct ZoneTally {
    std::string name;
    std::uint64_t in = 0;
    std::uint64_t out = 0;
    std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> classes;  // In and out.
  };

  void print_classes(bool has_tracks) const;
  void print_answers() const;
  void print_zones() const;

  mutable std::mutex mutex_;
  std::uint64_t frames_ = 0;
  std::map<std::string, ClassTally> classes_;
  AnswerCounts answers_;
  std::vector<ZoneTally> zones_;
};

}  // namespace gsttorch::app
