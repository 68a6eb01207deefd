#include "engine/analytics/zones/track_answers.hpp"

#include <algorithm>
#include <utility>

#include "engine/analytics/tracking/answers.hpp"
#include "engine/analytics/tracking/family.hpp"

namespace gsttorch {
namespace {

constexpr double kLongestLead = 0.5;

// An answer is better than none, and an object's own is better than a descendant's.
void inherit(std::vector<const Attribute*>& attributes, std::size_t own, const Attribute& inherited) {
  const auto known = std::ranges::find(attributes, inherited.name, &Attribute::name);
  if (known == attributes.end()) {
    if (attributes.size() < kMaxAttributesOfTrack) attributes.push_back(&inherited);
    return;
  }
  const bool is_own = static_cast<std::size_t>(known - attributes.begin()) < own;
  if (is_answer(inherited) && (!is_answer(**known) || (!is_own && inherited.confidence > (*known)->confidence))) {
    *known = &inherited;
  }
}

}  // namespace

std::vector<std::vector<const Attribute*>> attributes_with_descendants(std::span<const Detection> objects) {
  if (std::ranges::all_of(objects, [](const Detection& object) { return object.attributes.empty(); })) return {};
  std::vector<std::vector<const Attribute*>> lists(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    lists[i].reserve(objects[i].attributes.size());
    for (const Attribute& attribute : objects[i].attributes) lists[i].push_back(&attribute);
  }
  const Family family(objects);
  for (int i = 0; i < std::ssize(objects); ++i) {
    for (int ancestor = family.parent_of(i); ancestor != Family::kNone; ancestor = family.parent_of(ancestor)) {
      for (const Attribute& each : objects[i].attributes) {
        inherit(lists[ancestor], objects[ancestor].attributes.size(), each);
      }
    }
  }
  return lists;
}

void TrackAnswers::add(std::span<const Attribute* const> attributes, double seconds) {
  for (const Attribute* attribute : attributes) {
    const auto known =
        std::ranges::find_if(entries_, [&](const Entry& each) { return each.attribute.name == attribute->name; });
    if (known != entries_.end()) {
      update(*known, *attribute, seconds);
    } else if (entries_.size() < kMaxAttributesOfTrack) {
      entries_.push_back({*attribute, 0, seconds});
    }
  }
}

void TrackAnswers::update(Entry& entry, const Attribute& answer, double seconds) {
  if (!is_answer(answer)) return;
  const double step = seconds - std::exchange(entry.updated, seconds);
  const bool had_answer = is_answer(entry.attribute);
  if (had_answer && entry.attribute.label == answer.label) {
    entry.lead = std::min(entry.lead + step, kLongestLead);
  } else {
    entry.lead -= step;
    if (had_answer && entry.lead > 0) return;
    entry.lead = 0;
  }
  entry.attribute = answer;
}

const Attribute* TrackAnswers::find(const std::string& name) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& each) { return each.attribute.name == name; });
  return found != entries_.end() && is_answer(found->attribute) ? &found->attribute : nullptr;
}

std::vector<Attribute> TrackAnswers::list() const {
  std::vector<Attribute> attributes;
  for (const Entry& entry : entries_) {
    if (entry.attribute.kind != Attribute::Kind::embedding) attributes.push_back(entry.attribute);
  }
  return attributes;
}

}  // namespace gsttorch
