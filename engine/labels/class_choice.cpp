#include "engine/labels/class_choice.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// The Levenshtein distance, in bytes.
int edit_distance(std::string_view a, std::string_view b) {
  std::vector<int> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    int diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const int changed = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({changed, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// Returns the label most similar to `entry`. The distance is divided by the length, or a short label would be nearest
// to everything. A label that contains the entry, as "cell phone" contains "phone", counts as nearer.
std::string nearest(const std::string& entry, std::span<const std::string> labels) {
  return std::ranges::min(labels, {}, [&](const std::string& label) {
    const std::string name = fold_case(label);
    const double share = edit_distance(entry, name) / static_cast<double>(std::max(entry.size(), name.size()));
    return name.find(entry) == std::string::npos ? share : share / 4;
  });
}

// A number is an id only if no class has it as its name.
std::optional<int> as_id(const std::string& entry, std::span<const std::string> labels) {
  const std::optional<int> id = parse_natural(entry);
  return id && std::ranges::find(labels, entry) == labels.end() ? id : std::nullopt;
}

auto ids_named(const Vocabulary& detector, const std::string& entry) {
  return std::views::iota(0, static_cast<int>(detector.labels.size())) |
         std::views::filter([&, id = as_id(entry, detector.labels)](int i) {
           return id == i || fold_case(detector.labels[i]) == entry;
         });
}

bool reports(const Vocabulary& detector, const std::string& entry) {
  return std::ranges::any_of(ids_named(detector, entry), [&](int id) { return detector.wanted[id] != 0; });
}

}  // namespace

ClassChoice::ClassChoice(std::string_view list) {
  for (const std::string& entry : split(list, ',')) add(entry);
}

void ClassChoice::add(std::string_view entry) {
  if (const std::string name = trim_spaces(fold_case(entry)); !name.empty()) entries_.insert(name);
}

bool ClassChoice::includes(const Detection& object) const {
  const auto is_its_id = [&](const std::string& entry) {
    if (!object.class_id || parse_natural(entry) != object.class_id) return false;
    // Another vendor's detector has no label list, so this object's label must show whether its names are numbers.
    return object.vocabulary ? as_id(entry, object.vocabulary->labels).has_value() : !parse_natural(object.label);
  };
  return entries_.empty() || entries_.contains(fold_case(object.label)) || std::ranges::any_of(entries_, is_its_id);
}

bool ClassChoice::may_include(const Detection& object) const {
  const auto is_id = [](const std::string& entry) { return parse_natural(entry).has_value(); };
  return includes(object) || (!object.class_id && std::ranges::any_of(entries_, is_id));
}

std::optional<std::string> ClassChoice::misspelling_of(const std::string& label) const {
  const std::string name = fold_case(label);
  for (const std::string& entry : entries_) {
    const auto [shorter, longer] = std::minmax({entry.size(), name.size()});
    // In a three-letter word, one changed letter makes another word, as in "car" and "cat".
    const bool close = longer > 3 && edit_distance(entry, name) <= (shorter > 4 ? 2 : 1);
    if (entry != name && !parse_natural(entry) && close) return entry;
  }
  return std::nullopt;
}

std::vector<ClassChoice> ClassChoice::one_by_one() const {
  if (entries_.empty()) return {*this};
  std::vector<ClassChoice> each;
  for (const std::string& entry : entries_) each.emplace_back().entries_ = {entry};
  return each;
}

bool ClassChoice::is_reported_by(std::span<const Vocabulary* const> detectors) const {
  return std::ranges::all_of(entries_, [&](const std::string& entry) {
    return std::ranges::any_of(detectors, [&](const Vocabulary* detector) { return reports(*detector, entry); });
  });
}

std::vector<std::string> ClassChoice::names_in(std::span<const Vocabulary> detectors) const {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string& entry : entries_) {
    for (const Vocabulary& detector : detectors) {
      for (const int id : ids_named(detector, entry)) {
        const std::string& name = detector.labels[id];
        if (detector.wanted[id] != 0 && seen.insert(fold_case(name)).second) names.push_back(name);
      }
    }
  }
  return names;
}

void ClassChoice::require_among(std::span<const Vocabulary> detectors) const {
  for (const std::string& entry : entries_) {
    const auto reports_it = [&](const Vocabulary& detector) { return reports(detector, entry); };
    const auto knows_it = [&](const Vocabulary& detector) { return !ids_named(detector, entry).empty(); };
    if (detectors.empty() || std::ranges::any_of(detectors, reports_it)) continue;
    if (std::ranges::none_of(detectors, knows_it))
      ClassChoice(entry).mask(detectors.front().labels);  // Throws, with a suggestion.
    throw Error(Error::Kind::bad_setting,
                concat("torchdetect leaves out the class \"", entry, "\". Add it to that element's classes= too."));
  }
}

std::vector<std::uint8_t> ClassChoice::mask(std::span<const std::string> labels) const {
  std::vector<std::uint8_t> chosen(labels.size(), entries_.empty() ? 1 : 0);
  if (entries_.empty()) return chosen;
  std::vector<std::string> names(labels.size());
  std::ranges::transform(labels, names.begin(), fold_case);
  for (const std::string& entry : entries_) {
    const std::optional<int> id = parse_natural(entry);
    // A name takes precedence over an id, for models whose class names are numbers.
    if (std::ranges::count(names, entry) > 0) {
      for (std::size_t i = 0; i < names.size(); ++i) chosen[i] |= names[i] == entry ? 1 : 0;
      continue;
    }
    if (id && *id < std::ssize(labels)) {
      chosen[*id] = 1;
      continue;
    }
    const bool unnamed =
        std::ranges::all_of(labels, [](const std::string& label) { return parse_natural(label).has_value(); });
    const std::string hint = unnamed ? "It does not name its classes; labels= can. "
                                     : concat("Did you mean \"", nearest(entry, labels), "\"? ");
    throw Error(Error::Kind::bad_setting,
                concat("The model has no class \"", entry, "\". ", id ? "" : hint,
                       "In classes=, use its names, or ids from 0 to ", labels.size() - 1, '.'));
  }
  return chosen;
}

}  // namespace gsttorch
