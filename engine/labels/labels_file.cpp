#include "engine/labels/labels_file.hpp"

#include <glib.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/file_start.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/alphabet.hpp"
#include "engine/labels/numbered_labels.hpp"

namespace gsttorch {
namespace {

using Names = std::vector<std::string>;
using GlibString = std::unique_ptr<char, decltype(&g_free)>;

constexpr std::uintmax_t kMaxFileBytes = 16U << 20U;
constexpr std::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& problem) {
  throw Error(Error::Kind::bad_file, concat("The labels file ", path, ' ', problem));
}

std::string read_bytes(const std::filesystem::path& path, std::string_view option) {
  std::error_code error;
  std::string bytes = read_start(path, kMaxFileBytes + 1, error);
  if (error)
    throw Error(Error::Kind::missing_file, concat("Cannot read the labels file ", path, ". Check ", option, '.'));
  if (bytes.size() > kMaxFileBytes) refuse(path, concat("is too large to be a list of names. Check ", option, '.'));
  return bytes;
}

// The encoding is never guessed: a file is UTF-8 unless its byte order mark declares UTF-16.
std::string to_utf8(const std::filesystem::path& path, const std::string& bytes) {
  const char* encoding = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ? "UTF-16" : "UTF-8";
  gsize length = 0;
  const GlibString text(g_convert(bytes.data(), std::ssize(bytes), "UTF-8", encoding, nullptr, &length, nullptr),
                        g_free);
  if (!text || g_utf8_validate_len(text.get(), length, nullptr) == FALSE)
    refuse(path, "is not UTF-8 or UTF-16 text. Save it as UTF-8.");
  return text.get() + (std::string_view(text.get()).starts_with(kUtf8ByteOrderMark) ? kUtf8ByteOrderMark.size() : 0);
}

// Turns CRLF and CR into LF.
std::string normalize_newlines(const std::string& text) {
  const std::unique_ptr<GRegex, decltype(&g_regex_unref)> newline(
      g_regex_new("\r\n?", G_REGEX_RAW, GRegexMatchFlags{}, nullptr), g_regex_unref);
  return GlibString(g_regex_replace_literal(newline.get(), text.data(), std::ssize(text), 0, "\n", GRegexMatchFlags{},
                                            nullptr),
                    g_free)
      .get();
}

// PaddleOCR's inference.yml has its alphabet under another key.
YAML::Node list_of_names_in(const YAML::Node& document) {
  const YAML::Node paddle = document["PostProcess"];
  return paddle && paddle.IsMap() ? paddle["character_dict"] : document["names"];
}

// Reads a list of names, or a map from ids to names. It is the whole document, or the value of the key "names".
Names names_in_yaml(const std::filesystem::path& path, const std::string& text) {
  try {
    const YAML::Node document = YAML::Load(text);
    const bool begins_with_id =
        document.IsMap() && document.size() > 0 && parse_natural(document.begin()->first.as<std::string>(""));
    const YAML::Node listed = document.IsMap() && !begins_with_id ? list_of_names_in(document) : document;
    if (!listed || (!listed.IsSequence() && !listed.IsMap()))
      refuse(path, "has no list under \"names:\". Give a YOLO data.yaml, or a name on each line.");
    const auto name_of = [](const YAML::Node& node) { return node.IsNull() ? "" : node.as<std::string>(); };
    Names names;
    for (const auto& entry : listed) {
      if (listed.IsSequence()) {
        names.push_back(name_of(entry));
        continue;
      }
      const std::string key = name_of(entry.first);
      const int id = parse_natural(key).value_or(kMaxLabels);
      if (id >= kMaxLabels || (id < std::ssize(names) && !names[id].empty())) {
        refuse(path, concat("has \"", key, "\" on line ", entry.first.Mark().line + 1,
                            ". Number the names from 0, each once."));
      }
      names.resize(std::max<std::size_t>(names.size(), id + 1));
      names[id] = name_of(entry.second);
    }
    return names;
  } catch (const YAML::Exception& problem) {
    refuse(path, concat("is not a YAML list of names: ", problem.msg, " on line ", problem.mark.line + 1,
                        ". Correct it there."));
  }
}

}  // namespace

LabelsFile::LabelsFile(std::filesystem::path path, std::string_view option) : path_(std::move(path)) {
  const std::string text = normalize_newlines(to_utf8(path_, read_bytes(path_, option)));
  if (std::ranges::count(text, '\n') > kMaxLabels)
    refuse(path_, concat("is too long to be a list of names. Check ", option, '.'));
  entries_ = lines_of(text);
  const std::string suffix = lower_case(path_.extension().string());
  is_yaml_ = suffix == ".yaml" || suffix == ".yml" || suffix == ".json" ||
             std::ranges::any_of(entries_, [](const std::string& line) { return trim(line).starts_with("names:"); });
  if (is_yaml_) entries_ = names_in_yaml(path_, text);
}

std::vector<std::string> LabelsFile::names(std::optional<int> classes) const {
  Names names(entries_.size());
  std::ranges::transform(entries_, names.begin(), trim_spaces);
  while (!is_yaml_ && !names.empty() && names.back().empty()) names.pop_back();
  try {
    if (!is_yaml_) names = read_numbered_labels(names, classes).value_or(names);
  } catch (const AmbiguousLabels& problem) {
    refuse(path_, problem.what());
  }
  const bool one_based = is_yaml_ && classes && std::ssize(names) == *classes + 1 && names.front().empty();
  if (one_based) names.erase(names.begin());
  if (classes && std::ssize(names) != *classes) {
    refuse(path_, concat("has ", names.size(), " names, but the model has ", *classes,
                         " classes. Give one name on each line, in the model's order."));
  }
  if (names.empty()) refuse(path_, "has no names. Give one on each line, in the model's order.");
  return one_for_each_class(names, names.size());
}

std::vector<std::string> LabelsFile::symbols(int count) const {
  if (std::optional<Names> alphabet = complete_alphabet(entries_, count)) return std::move(*alphabet);
  const auto is_empty = [](const std::string& entry) { return entry.empty(); };
  refuse(path_, concat("has ", std::ssize(entries_) - std::ranges::count_if(entries_, is_empty),
                       " symbols, but the model has ", count,
                       " with its blank. Give the alphabet that it was trained with, one symbol on each line."));
}

std::vector<std::string> one_for_each_class(std::vector<std::string> names, std::size_t classes) {
  names.resize(classes);
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (names[id].empty()) names[id] = std::to_string(id);
  }
  return names;
}

}  // namespace gsttorch
