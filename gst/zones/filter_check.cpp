#include "gst/zones/filter_check.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "engine/analytics/zones/attribute_filter.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

template <class... Parts>
[[noreturn]] void refuse_filter(const Zone& zone, const AttributeFilter& filter, const Parts&... parts) {
  throw Error(Error::Kind::bad_setting,
              concat("The zone \"", zone.name, "\" filters on the attribute \"", filter.name, "\", ", parts...));
}

[[noreturn]] void refuse_unknown_attribute(const Zone& zone, const AttributeFilter& filter,
                                           std::span<const AttributeOffer> offers) {
  std::set<std::string> names;
  for (const AttributeOffer& offer : offers) names.insert(concat('"', offer.name, '"'));
  refuse_filter(
      zone, filter, "which nothing upstream reports. ",
      names.empty() ? "" : concat("The attributes are ", join(names, ", "), ". "),
      names.empty() ? "Run a classifier on the objects first, with attribute=" : "Give its classifier attribute=",
      shell_word(filter.name), '.');
}

// Several classifiers may give one attribute, each to its own classes.
void check_filter(const Zone& zone, const AttributeFilter& filter, std::span<const AttributeOffer> offers) {
  std::vector<const AttributeOffer*> usable;
  bool is_embedding = false;
  for (const AttributeOffer& offer : offers) {
    if (offer.name != filter.name || offer.within.empty()) continue;
    if (offer.kind == Attribute::Kind::text) return;
    if (offer.kind == Attribute::Kind::embedding) is_embedding = true;
    if (offer.kind == Attribute::Kind::label) usable.push_back(&offer);
  }
  if (usable.empty()) {
    refuse_filter(zone, filter,
                  is_embedding ? "which is an embedding. Filter on a class or a text."
                               : "which describes the whole frame. Set within= on its classifier.");
  }
  for (const std::string& value : filter.values) {
    const auto has_it = [&](const AttributeOffer* offer) { return is_among_labels(value, offer->labels); };
    if (std::ranges::any_of(usable, has_it)) continue;
    refuse_filter(zone, filter, "which is never \"", value, "\". ", advice_on_value(value, usable.front()->labels));
  }
}

}  // namespace

void check_filters(const Zone& zone, std::span<const AttributeOffer> offers, bool may_have_others) {
  for (const AttributeFilter& filter : zone.attributes) {
    if (std::ranges::find(offers, filter.name, &AttributeOffer::name) != offers.end()) {
      check_filter(zone, filter, offers);
    } else if (!may_have_others) {
      refuse_unknown_attribute(zone, filter, offers);
    }
  }
}

}  // namespace gsttorch
