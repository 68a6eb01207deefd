#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// The classes of one detector.
struct Vocabulary {
  std::vector<std::string> labels;
  std::vector<std::uint8_t> wanted;  // For each label, 1 if the detector reports that class.
  bool operator==(const Vocabulary&) const = default;
};

// A filter of classes, such as the value of `classes=`. The list holds names, in any letter case, or ids, separated by
// commas. An empty list means all classes. A number that is the name of a class is not also an id.
class ClassChoice {
 public:
  ClassChoice() = default;
  explicit ClassChoice(std::string_view list);

  // Adds one name or id. A comma in it is part of the name.
  void add(std::string_view entry);

  bool includes(const Detection& object) const;

  // Like includes(), but also true if the choice holds ids and the object has no id to compare.
  bool may_include(const Detection& object) const;

  // Returns an entry that differs from the label by only a letter or two, if there is one.
  std::optional<std::string> misspelling_of(const std::string& label) const;

  // Returns a separate choice for each entry. A choice of all classes returns only itself.
  std::vector<ClassChoice> one_by_one() const;

  bool is_all() const { return entries_.empty(); }
  // Returns whether each entry is reported by one of the detectors.
  bool is_reported_by(std::span<const Vocabulary* const> detectors) const;
  // Returns the names of the chosen classes that the detectors report, each once, whatever its letter case.
  std::vector<std::string> names_in(std::span<const Vocabulary> detectors) const;
  // Throws Error unless one of the detectors reports each entry.
  void require_among(std::span<const Vocabulary> detectors) const;

  // Returns 1 for each chosen label and 0 for the others. Throws Error if an entry matches no label.
  std::vector<std::uint8_t> mask(std::span<const std::string> labels) const;

 private:
  std::set<std::string> entries_;
};

}  // namespace gsttorch
