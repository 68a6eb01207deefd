#include "engine/tasks/classify/vote.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

namespace gsttorch {
namespace {

constexpr std::size_t kLooksAtAClass = 5;
// A text seldom changes, and can be misread in many ways.
constexpr std::size_t kLooksAtAText = 16;
constexpr std::size_t kLooksThatShowAChange = 3;

bool say_the_same(const Attribute& a, const Attribute& b) {
  return a.class_id == b.class_id && a.label == b.label;
}

}  // namespace

// The latest looks agree. A plate that has moved away may be misread alike each time, so a text must still be about as
// large as it was.
bool Vote::shows_a_change() const {
  if (looks_.size() <= kLooksThatShowAChange) return false;
  const Look& latest = looks_.back();
  const auto agrees = [&](const Look& look) { return say_the_same(look.said, latest.said); };
  if (!std::ranges::all_of(std::span(looks_).last(kLooksThatShowAChange), agrees)) return false;
  const auto was_larger = [&](const Look& look) { return look.said.confidence > 0 && look.size > 1.25F * latest.size; };
  return latest.said.kind != Attribute::Kind::text ||
         (!latest.said.label.empty() && std::ranges::none_of(looks_, was_larger));
}

void Vote::add(Attribute look, float size) {
  if (look.kind == Attribute::Kind::embedding) {
    answer_ = std::move(look);
    return;
  }
  if (looks_.size() >= (look.kind == Attribute::Kind::text ? kLooksAtAText : kLooksAtAClass))
    looks_.erase(looks_.begin());
  looks_.push_back({std::move(look), size});
  if (shows_a_change()) {
    const Attribute latest = looks_.back().said;
    std::erase_if(looks_, [&](const Look& each) { return !say_the_same(each.said, latest); });
  }
  count();
}

// Of two answers with equal votes, the one that was the answer before stays.
void Vote::count() {
  double all = 0;
  for (const Look& look : looks_) all += look.weight();
  const std::optional<Attribute> before = answer_;
  double most = -1;
  for (const Look& candidate : looks_) {
    double votes = 0;
    double confidences = 0;
    for (const Look& look : looks_) {
      if (!say_the_same(look.said, candidate.said)) continue;
      votes += look.weight();
      confidences += look.weight() * look.said.confidence;
    }
    if (votes < most || (votes == most && !(before && say_the_same(*before, candidate.said)))) continue;
    most = votes;
    answer_.emplace(candidate.said).confidence = all > 0 ? static_cast<float>(confidences / all) : 0;
  }
}

}  // namespace gsttorch
