#include "apps/model/properties.hpp"

#include <algorithm>
#include <memory>
#include <span>

#include "apps/common/pipeline.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

using ValueGuard = std::unique_ptr<GValue, decltype(&g_value_unset)>;

std::vector<GParamSpec*> list_settable_properties(ModelElement kind) {
  const ElementPtr element = make_element(factory_of(kind));
  guint count = 0;
  const std::unique_ptr<GParamSpec*, decltype(&g_free)> all(
      g_object_class_list_properties(G_OBJECT_GET_CLASS(element.get()), &count), g_free);
  std::vector<GParamSpec*> settable;
  for (GParamSpec* property : std::span(all.get(), count)) {
    const bool is_own = property->owner_type != GST_TYPE_OBJECT && std::string_view(property->name) != "model";
    if (is_own && (property->flags & G_PARAM_WRITABLE) != 0) settable.push_back(property);
  }
  return settable;
}

template <class Spec>
std::string whole_number_range(const Spec* range) {
  const bool is_open = range->maximum >= G_MAXINT;
  return concat("a whole number from ", range->minimum, is_open ? " up" : concat(" to ", range->maximum));
}

template <class Spec>
std::string number_range(const Spec* range) {
  return concat("a number from ", range->minimum, " to ", range->maximum);
}

std::string serialised(const GValue* value) {
  if (G_VALUE_HOLDS_STRING(value)) return g_value_get_string(value) == nullptr ? "" : g_value_get_string(value);
  const TextPtr text(gst_value_serialize(value));
  return text ? text.get() : "";
}

}  // namespace

const char* factory_of(ModelElement element) {
  return element == ModelElement::detector ? "torchdetect" : "torchclassify";
}

const std::vector<GParamSpec*>& settable_properties(ModelElement element) {
  static const std::vector<GParamSpec*> of_detector = list_settable_properties(ModelElement::detector);
  static const std::vector<GParamSpec*> of_classifier = list_settable_properties(ModelElement::classifier);
  return element == ModelElement::detector ? of_detector : of_classifier;
}

GParamSpec* find_settable_property(ModelElement element, std::string_view name) {
  const std::vector<GParamSpec*>& all = settable_properties(element);
  const auto found = std::ranges::find(all, name, &GParamSpec::name);
  return found == all.end() ? nullptr : *found;
}

std::vector<std::string> listed_values(GParamSpec* property) {
  if (G_IS_PARAM_SPEC_BOOLEAN(property)) return {"true", "false"};
  if (!G_IS_PARAM_SPEC_ENUM(property)) return {};
  const GEnumClass* type = G_PARAM_SPEC_ENUM(property)->enum_class;
  std::vector<std::string> names;
  for (const GEnumValue& choice : std::span(type->values, type->n_values)) names.emplace_back(choice.value_nick);
  return names;
}

std::string allowed_values(GParamSpec* property) {
  if (G_IS_PARAM_SPEC_BOOLEAN(property)) return "true or false";
  if (G_IS_PARAM_SPEC_ENUM(property)) return "one of " + join(listed_values(property), ", ");
  if (G_IS_PARAM_SPEC_INT(property)) return whole_number_range(G_PARAM_SPEC_INT(property));
  if (G_IS_PARAM_SPEC_UINT(property)) return whole_number_range(G_PARAM_SPEC_UINT(property));
  if (G_IS_PARAM_SPEC_FLOAT(property)) return number_range(G_PARAM_SPEC_FLOAT(property));
  if (G_IS_PARAM_SPEC_DOUBLE(property)) return number_range(G_PARAM_SPEC_DOUBLE(property));
  return G_IS_PARAM_SPEC_STRING(property) ? "" : concat("a ", g_type_name(property->value_type));
}

std::string default_value(GParamSpec* property) {
  const GValue* value = g_param_spec_get_default_value(property);
  return G_VALUE_HOLDS_FLOAT(value) ? concat(g_value_get_float(value)) : serialised(value);
}

std::string problem_with_value(GParamSpec* property, const std::string& value) {
  if (G_IS_PARAM_SPEC_STRING(property)) return {};
  GValue parsed = G_VALUE_INIT;
  const ValueGuard guard(g_value_init(&parsed, property->value_type), g_value_unset);
  // GStreamer would read an empty text as 0.
  const bool is_allowed = !value.empty() && gst_value_deserialize(&parsed, value.c_str()) != FALSE &&
                          g_param_value_validate(property, &parsed) == FALSE;
  return is_allowed ? "" : concat('"', value, "\" is not ", allowed_values(property), '.');
}

std::string current_value(GstElement* element, GParamSpec* property) {
  GValue value = G_VALUE_INIT;
  const ValueGuard guard(g_value_init(&value, property->value_type), g_value_unset);
  g_object_get_property(G_OBJECT(element), property->name, &value);
  return serialised(&value);
}

}  // namespace gsttorch::app
