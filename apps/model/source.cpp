#include "apps/model/source.hpp"

#include <glib.h>

#include <filesystem>
#include <string_view>
#include <system_error>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

bool matches_pattern(const char* pattern, const std::string& text) {
  return g_str_is_ascii(text.c_str()) != FALSE &&
         g_regex_match_simple(pattern, text.c_str(), G_REGEX_DOLLAR_ENDONLY, {}) != FALSE;
}

bool is_hub_name(const std::string& text) {
  return matches_pattern(R"(^\w[\w.-]*/\w[\w.-]*$)", text);
}

// This takes .pt, .pt2 and their misspellings, but not the ends of names such as yolos-v1.0 and resnet18.a1_in1k.
bool has_file_suffix(const std::string& text) {
  return matches_pattern(R"(\.[A-Za-z]+[0-9]?$)", text);
}

bool is_on_disk(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

}  // namespace

ModelSource parse_model_source(const std::string& argument) {
  constexpr std::string_view kHubPrefix = "hf:";
  if (argument.empty()) throw Error(Error::Kind::bad_setting, "MODEL is empty. Give a model's file or name.");
  if (is_on_disk(argument)) return {ModelSource::Kind::path, argument};
  if (mentions(argument, "://")) {
    // A camera's address may hold a password, so the message does not repeat it.
    throw Error(Error::Kind::bad_setting,
                "MODEL is an address. The model comes before the inputs, and is a file, a folder or a Hugging Face "
                "name such as facebook/detr-resnet-50.");
  }
  if (argument.starts_with("torchvision:") || argument.starts_with("timm:"))
    return {ModelSource::Kind::library, argument};
  if (argument.starts_with(kHubPrefix)) {
    const std::string name = argument.substr(kHubPrefix.size());
    if (is_hub_name(name)) return {ModelSource::Kind::hub, name};
    throw Error(Error::Kind::bad_setting,
                concat('"', name, "\" is not a Hugging Face name. Write OWNER/NAME, as in facebook/detr-resnet-50."));
  }
  // Some of timm's names end like a file's, as in .dino.
  const bool is_on_hub = is_hub_name(argument) && (!has_file_suffix(argument) || argument.starts_with("timm/")) &&
                         !is_on_disk(std::filesystem::path(argument).parent_path());
  return {is_on_hub ? ModelSource::Kind::hub : ModelSource::Kind::path, argument};
}

}  // namespace gsttorch::app
