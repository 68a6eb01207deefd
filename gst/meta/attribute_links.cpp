#include "gst/meta/attribute_links.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "engine/core/text.hpp"
#include "gst/meta/standard_metas.hpp"

namespace gsttorch {
namespace attribute_links {
namespace {

// By their bits, so that an answer that is not a number still equals itself.
bool have_one_answer(const Attribute& a, const Attribute& b) {
  const auto are_equal = [](float one, float other) {
    return std::bit_cast<std::uint32_t>(one) == std::bit_cast<std::uint32_t>(other);
  };
  if (a.kind != b.kind) return false;
  if (a.kind != Attribute::Kind::embedding) return a.label == b.label && are_equal(a.confidence, b.confidence);
  if (a.embedding == b.embedding) return true;
  return a.embedding && b.embedding && std::ranges::equal(*a.embedding, *b.embedding, are_equal);
}

bool are_one(const Attribute& a, const Attribute& b) {
  return a.name == b.name && have_one_answer(a, b);
}

// A second attribute of one name gets a number.
std::string free_name(std::span<const Attribute> attributes, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; std::ranges::count(attributes, name, &Attribute::name) > 0; ++number) {
    name = concat(wanted, '_', number);
  }
  return name;
}

}  // namespace
}  // namespace attribute_links

void AttributeLinks::forget(std::vector<Attribute>& attributes, State state) {
  for (const Known& each : known_) {
    if (each.state != state) continue;
    std::erase_if(attributes, [&](const Attribute& one) { return attribute_links::are_one(one, each.attribute); });
  }
  std::erase_if(known_, [&](const Known& each) { return each.state == state; });
}

void AttributeLinks::add(std::vector<Attribute>& attributes, Attribute attribute, State state) {
  attribute.name = attribute_links::free_name(attributes, attribute.name);
  known_.push_back({attribute, state});
  attributes.push_back(std::move(attribute));
}

void AttributeLinks::import_entries(std::vector<Attribute>& attributes, std::span<const Attribute> entries) {
  forget(attributes, State::from_entry);
  for (Known& each : known_) {
    if (each.is_ours() && has_entry_type(each.attribute)) each.state = State::lacks_entry;
  }
  for (const Attribute& entry : entries) {
    const auto own = std::ranges::find_if(known_, [&](const Known& each) {
      return each.state == State::lacks_entry && attribute_links::have_one_answer(each.attribute, entry);
    });
    if (own != known_.end()) {
      own->state = State::exported;
    } else {
      add(attributes, entry, State::from_entry);
    }
  }
}

void AttributeLinks::import_parameters(std::vector<Attribute>& attributes, std::span<const Attribute> parameters) {
  const auto is_foreign = [&](const Attribute& parameter) {
    return std::ranges::none_of(
        known_, [&](const Known& each) { return each.is_ours() && each.attribute.name == parameter.name; });
  };
  // Scalers drop every parameter, and the attributes outlast that.
  if (std::ranges::none_of(parameters, is_foreign)) return;
  forget(attributes, State::from_parameter);
  if (std::ranges::count(known_, State::from_entry, &Known::state) > 0) return;
  for (const Attribute& parameter : parameters) {
    if (is_foreign(parameter)) add(attributes, parameter, State::from_parameter);
  }
}

bool AttributeLinks::adopt(std::span<const Attribute> attributes) {
  const std::size_t before = known_.size();
  for (const Attribute& attribute : attributes) {
    const auto is_it = [&](const Known& each) { return attribute_links::are_one(each.attribute, attribute); };
    if (std::ranges::any_of(known_, is_it)) continue;
    known_.push_back({attribute, has_entry_type(attribute) ? State::lacks_entry : State::exported});
  }
  return known_.size() > before;
}

bool AttributeLinks::is_ours(const Attribute& attribute) const {
  return std::ranges::any_of(
      known_, [&](const Known& each) { return each.is_ours() && attribute_links::are_one(each.attribute, attribute); });
}

std::size_t AttributeLinks::missing_entries() const {
  return std::ranges::count(known_, State::lacks_entry, &Known::state);
}

bool AttributeLinks::take_missing(const Attribute& attribute) {
  const auto missing = std::ranges::find_if(known_, [&](const Known& each) {
    return each.state == State::lacks_entry && attribute_links::are_one(each.attribute, attribute);
  });
  if (missing == known_.end()) return false;
  missing->state = State::exported;
  return true;
}

void AttributeLinks::append(std::vector<Attribute>& attributes, AttributeLinks other,
                            std::span<const Attribute> others) {
  for (const Attribute& attribute : others) {
    const auto known = std::ranges::find_if(
        other.known_, [&](const Known& each) { return attribute_links::are_one(each.attribute, attribute); });
    add(attributes, attribute, known != other.known_.end() ? known->state : State::exported);
    if (known != other.known_.end()) other.known_.erase(known);
  }
  // Those that are left have been replaced by a later answer, but their entries remain.
  known_.insert(known_.end(), other.known_.begin(), other.known_.end());
}

}  // namespace gsttorch
