#include "apps/survey/event_spool.hpp"

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "apps/media/partial_file.hpp"

namespace gsttorch::app::survey {

namespace {

template <class... Plain>
void put_values(std::fstream& file, const Plain&... values) {
  (file.write(std::bit_cast<std::array<char, sizeof(Plain)>>(values).data(), sizeof(Plain)), ...);
}

template <class Plain>
Plain take_value(std::fstream& file) {
  std::array<char, sizeof(Plain)> bytes{};
  file.read(bytes.data(), sizeof(Plain));
  return std::bit_cast<Plain>(bytes);
}

void put_text(std::fstream& file, const std::string& text) {
  put_values(file, text.size());
  file << text;
}

std::string take_text(std::fstream& file) {
  std::string text(take_value<std::size_t>(file), '\0');
  file.read(text.data(), std::ssize(text));
  return text;
}

}  // namespace

EventSpool::EventSpool(const std::filesystem::path& folder)
    : path_(folder / "events"), file_(path_, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary) {
  check();
  std::filesystem::remove(path_);
}

void EventSpool::add(Batch& batch, const Event& event) {
  if (batch.count++ == 0) batch = {.start = file_.tellp(), .count = 1, .earliest = event.time, .latest = event.time};
  batch.earliest = std::min(batch.earliest, event.time);
  batch.latest = std::max(batch.latest, event.time);
  batch.most_late = std::max(batch.most_late, batch.latest - event.time);
  put_values(file_, event.time, event.track_id, event.zone, event.label, event.inward, event.speed_kmh,
             event.dwell_seconds, event.answers.size());
  for (const Answer& answer : event.answers) {
    put_text(file_, answer.attribute);
    put_text(file_, answer.text);
    put_values(file_, answer.confidence);
  }
  check();
}

Event EventSpool::read_event() {
  Event event{take_value<double>(file_),
              take_value<std::uint64_t>(file_),
              take_value<std::size_t>(file_),
              take_value<std::size_t>(file_),
              take_value<bool>(file_),
              take_value<std::optional<double>>(file_),
              take_value<std::optional<double>>(file_)};
  event.answers.resize(take_value<std::size_t>(file_));
  for (Answer& answer : event.answers) answer = {take_text(file_), take_text(file_), take_value<double>(file_)};
  check();
  return event;
}

void EventSpool::replay(const Batch& batch, const std::function<void(const Event&)>& take) {
  std::multimap<double, Event> waiting;
  file_.seekg(batch.start);
  for (std::uint64_t i = 0; i < batch.count; ++i) {
    const Event event = read_event();
    waiting.emplace(event.time, event);
    while (event.time - waiting.begin()->first > batch.most_late) take(waiting.extract(waiting.begin()).mapped());
  }
  for (const auto& [time, event] : waiting) take(event);
}

void EventSpool::check() const {
  if (!file_) throw cannot_write(path_, errno);
}

}  // namespace gsttorch::app::survey
