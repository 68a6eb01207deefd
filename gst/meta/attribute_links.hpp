// Tells the attributes that we have exported from those of other vendors, for one object or one frame. An entry has no
// room for an attribute's name or class id, so our own record of it stands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

class AttributeLinks {
 public:
  // These two replace the attributes that they added before.
  void import_entries(std::vector<Attribute>& attributes, std::span<const Attribute> entries);
  // Some vendors write each attribute in both forms, so the parameters count only if they have no entries.
  void import_parameters(std::vector<Attribute>& attributes, std::span<const Attribute> parameters);

  // Takes the attributes that it does not know yet for ours. Returns whether there were any.
  bool adopt(std::span<const Attribute> attributes);
  bool is_ours(const Attribute& attribute) const;
  std::size_t missing_entries() const;
  // Returns true, once, for an attribute of ours that needs an entry.
  bool take_missing(const Attribute& attribute);

  // Adds the attributes of another input of a compositor. A name that is taken gets a number.
  void append(std::vector<Attribute>& attributes, AttributeLinks other, std::span<const Attribute> others);

 private:
  enum class State : std::uint8_t { from_entry, from_parameter, exported, lacks_entry };

  struct Known {
    Attribute attribute;
    State state = State::exported;

    bool is_ours() const { return state == State::exported || state == State::lacks_entry; }
  };

  void forget(std::vector<Attribute>& attributes, State state);
  void add(std::vector<Attribute>& attributes, Attribute attribute, State state);

  std::vector<Known> known_;
};

}  // namespace gsttorch
