#pragma once

#include <span>

#include "engine/analytics/zones/zone.hpp"
#include "gst/classify/attribute_query.hpp"

namespace gsttorch {

// Throws an Error if the zone filters on an attribute or a value that none of the offers has. With `may_have_others`,
// another vendor's element may add attributes that are not on offer.
void check_filters(const Zone& zone, std::span<const AttributeOffer> offers, bool may_have_others);

}  // namespace gsttorch
