#include "apps/common/wording.hpp"

#include <glib-object.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "gst/base/owned.hpp"

namespace gsttorch::app {
namespace {

// Those of torchcamerasrc and of torchoverlay.
constexpr auto kOtherFlags = std::to_array<std::string_view>(
    {"ca-file", "fingerprint", "timeout", "transport", "colors", "draw", "label-format"});
constexpr std::array kModelElementTypes{"GstTorchDetect", "GstTorchClassify"};

// It skips text in double quotes, and a word for the shell, which writes its own quote as '\''. Otherwise it takes the
// NAME= that starts a word, and what ends that word if it has no value. Python's NAME=True is no property.
constexpr const char* kSetting = R"re((?:"(?:[^"\\]|\\.)*+"|(?<!\w)(?:'[^']*'|\\')++)(*SKIP)(*FAIL))re"
                                 R"re(|(?<!\S)([a-z-]+)=(?!True)([,.]*(?:\s|$))?)re";

bool has_flag(const std::string& property) {
  if (std::ranges::count(kOtherFlags, property) > 0) return true;
  return property != "model" && std::ranges::any_of(kModelElementTypes, [&](const char* name) {
           const GType type = g_type_from_name(name);
           auto* element = type == G_TYPE_INVALID ? nullptr : static_cast<GObjectClass*>(g_type_class_peek(type));
           return element != nullptr && g_object_class_find_property(element, property.c_str()) != nullptr;
         });
}

gboolean append_as_flag(const GMatchInfo* match, GString* reworded, gpointer /*data*/) {
  const TextPtr whole(g_match_info_fetch(match, 0));
  const TextPtr property(g_match_info_fetch(match, 1));
  const TextPtr end(g_match_info_fetch(match, 2));
  if (has_flag(property.get())) {
    const bool has_value = g_match_info_get_match_count(match) == 2;
    g_string_append_printf(reworded, "--%s%s", property.get(), has_value ? " " : end.get());
  } else {
    g_string_append(reworded, whole.get());
  }
  return FALSE;
}

}  // namespace

std::string in_command_words(const std::string& message) {
  const std::unique_ptr<GRegex, decltype(&g_regex_unref)> setting(
      g_regex_new(kSetting, G_REGEX_RAW, GRegexMatchFlags{}, nullptr), g_regex_unref);
  const TextPtr reworded(g_regex_replace_eval(setting.get(), message.c_str(), -1, 0, GRegexMatchFlags{}, append_as_flag,
                                              nullptr, nullptr));
  return reworded ? reworded.get() : message;
}

}  // namespace gsttorch::app
