// The properties of torchdetect and torchclassify, as the command's user sees them. The plugin must have been loaded.
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch::app {

enum class ModelElement : std::uint8_t { detector, classifier };

const char* factory_of(ModelElement element);

// All that the element lets an application set, except `model`.
const std::vector<GParamSpec*>& settable_properties(ModelElement element);
// Null if there is none of that name.
GParamSpec* find_settable_property(ModelElement element, std::string_view name);

// As in "a number from 0 to 1". It is empty for text, which the element checks when it starts.
std::string allowed_values(GParamSpec* property);
// The values of an enumeration or a boolean, which a shell can complete.
std::vector<std::string> listed_values(GParamSpec* property);
// Empty if there is none.
std::string default_value(GParamSpec* property);
// A sentence, or nothing if the value is allowed.
std::string problem_with_value(GParamSpec* property, const std::string& value);

// The element's value, in one spelling for all that mean the same.
std::string current_value(GstElement* element, GParamSpec* property);

}  // namespace gsttorch::app
