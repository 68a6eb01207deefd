#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gsttorch {

struct Vocabulary;

// What a classifier says of an object or a frame.
struct Attribute {
  std::string name;
  std::string label;
  float confidence = 0;
  bool operator==(const Attribute&) const = default;
};

// An object, in pixels of the frame as it is stored.
struct Detection {
  std::string label;
  std::optional<int> class_id;  // Other vendors' metadata may name a class without numbering it.
  float confidence = 0;
  float x = 0;
  float y = 0;
  float width = 0;
  float height = 0;
  std::optional<std::uint64_t> track_id;
  bool predicted = false;  // A tracker expects it here; no model saw it in this frame.
  std::vector<Attribute> attributes;
  std::shared_ptr<const Vocabulary> vocabulary;  // Of the model that found it. Null for another vendor's.
  bool operator==(const Detection&) const = default;
};

}  // namespace gsttorch
