// A zone's "attributes": how they are checked and applied.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/analytics/zones/track_answers.hpp"
#include "engine/analytics/zones/zone.hpp"

namespace gsttorch {

enum class Verdict : std::uint8_t {
  accepted,
  rejected,
  unanswered,  // No filter rejects the object, but one has no answer to go by.
};

// A label or a text as a filter holds it. Neither case nor the spaces around it matter.
std::string filter_value(const std::string& text);

Verdict judge(std::span<const AttributeFilter> filters, const TrackAnswers& answers);

// Whether a filter's value is one of a classifier's labels, or the id of one.
bool is_among_labels(const std::string& value, std::span<const std::string> labels);
// What to write in place of a value that is not.
std::string advice_on_value(const std::string& value, std::span<const std::string> labels);

}  // namespace gsttorch
