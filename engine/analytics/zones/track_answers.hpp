// What the classifiers say of a tracked object, steadied over time.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// For each object, its own attributes and then those of its descendants, so that a car has the text of its plate.
// The pointers point into `objects`. The list is empty if no object has an attribute.
std::vector<std::vector<const Attribute*>> attributes_with_descendants(std::span<const Detection> objects);

// A classifier that runs before the tracker answers each frame on its own, and may waver. So a new answer replaces the
// old one only when it has outlasted it, which takes at most half a second.
class TrackAnswers {
 public:
  // The attributes of one frame.
  void add(std::span<const Attribute* const> attributes, double seconds);

  // Null if there is no answer yet.
  const Attribute* find(const std::string& name) const;
  // The answers, and `skipped` for each classifier that has yet to look. Embeddings are left out.
  std::vector<Attribute> list() const;

 private:
  struct Entry {
    Attribute attribute;
    double lead = 0;  // By how many seconds it has outlasted other answers.
    double updated = 0;
  };

  static void update(Entry& entry, const Attribute& answer, double seconds);

  std::vector<Entry> entries_;
};

}  // namespace gsttorch
