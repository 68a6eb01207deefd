#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace gsttorch {

// The fields in which a link and an item must agree.
struct PairingKey {
  bool id = false;
  bool rect = false;
  bool label = false;
  bool confidence = false;

  using Values = std::array<std::int64_t, 7>;

  template <class Thing>
  Values of(const Thing& thing) const {
    const auto [x, y, width, height] = rect ? thing.rect : decltype(thing.rect)();
    Values values{id ? thing.id : 0, x, y, width, height, label ? thing.label : 0};
    if constexpr (requires { thing.confidence; }) {
      if (confidence) values.back() = std::bit_cast<std::int32_t>(thing.confidence);
    }
    return values;
  }
};

// Pairs what a buffer holds now with our links to what it held before, one to one. Each rule pairs what the earlier
// rules have left. Both lists must outlive it.
template <class Link, class Item>
class LinkPairing {
 public:
  LinkPairing(std::span<const Link> links, std::span<const Item> items)
      : links_(links), items_(items), found_(items.size()), taken_(links.size()), settled_(items.size()) {}

  void leave_out(std::size_t item) { settled_[item] = true; }

  void pair_by_key(PairingKey key) {
    // Nearly always, nothing has changed.
    for (std::size_t i = 0; i < items_.size() && i < links_.size(); ++i) {
      if (!settled_[i] && !taken_[i] && key.of(links_[i]) == key.of(items_[i])) pair(i, i);
    }
    if (pairs_ == links_.size() || pairs_ == items_.size()) return;
    std::multimap<PairingKey::Values, std::size_t> waiting;
    for (std::size_t index = 0; index < links_.size(); ++index) {
      if (!taken_[index]) waiting.emplace(key.of(links_[index]), index);
    }
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const PairingKey::Values wanted = key.of(items_[i]);
      const auto first = settled_[i] ? waiting.end() : waiting.lower_bound(wanted);
      if (first == waiting.end() || first->first != wanted) continue;
      pair(i, first->second);
      waiting.erase(first);
    }
  }

  template <class Rule>
  void pair_by(const Rule& belong_together) {
    std::size_t next = 0;  // Items keep their order, so the search nearly always ends at its first link.
    for (std::size_t i = 0; i < items_.size() && pairs_ < links_.size(); ++i) {
      for (std::size_t tried = 0; tried < links_.size() && !settled_[i]; ++tried) {
        const std::size_t index = (next + tried) % links_.size();
        if (taken_[index] || !belong_together(links_[index], items_[i])) continue;
        pair(i, index);
        next = index + 1;
      }
    }
  }

  // Each item's link, or null.
  const std::vector<const Link*>& links() const { return found_; }

 private:
  void pair(std::size_t item, std::size_t link) {
    found_[item] = &links_[link];
    taken_[link] = true;
    settled_[item] = true;
    ++pairs_;
  }

  std::span<const Link> links_;
  std::span<const Item> items_;
  std::vector<const Link*> found_;
  std::vector<bool> taken_;
  std::vector<bool> settled_;
  std::size_t pairs_ = 0;
};

}  // namespace gsttorch
