#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// What a detector can find.
struct Vocabulary {
  std::vector<std::string> labels;
  std::vector<std::uint8_t> wanted;  // A byte for each label: whether it is reported.
  bool operator==(const Vocabulary&) const = default;
};

// Comma-separated names, in any letter case, or ids. An empty list stands for all classes. A number that is the name of
// a class is not also an id.
class ClassChoice {
 public:
  explicit ClassChoice(std::string_view list = {});

  // One name or id, commas and all.
  void add(std::string_view entry);

  bool includes(const Detection& object) const;

  // The same, but true also if ids are chosen and the object has none to compare.
  bool may_include(const Detection& object) const;

  // An entry that is not the label, but only a letter or two off.
  std::optional<std::string> misspelling_of(const std::string& label) const;

  // A choice for each entry; or, if all classes are chosen, just that one.
  std::vector<ClassChoice> one_by_one() const;

  bool is_all() const { return entries_.empty(); }
  // Whether each entry is reported by one of the detectors.
  bool is_reported_by(std::span<const Vocabulary* const> detectors) const;
  // Throws Error unless one of the detectors reports each entry.
  void require_among(std::span<const Vocabulary> detectors) const;

  // A byte for each label: whether it is chosen. Throws Error if an entry matches none.
  std::vector<std::uint8_t> mask(std::span<const std::string> labels) const;

 private:
  std::set<std::string> entries_;
};

}  // namespace gsttorch
