#include "engine/labels/labels_file.hpp"

#include <glib.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <memory>

#include "engine/core/error.hpp"
#include "engine/core/file_start.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/numbered_labels.hpp"

namespace gsttorch {
namespace {

using Names = std::vector<std::string>;

constexpr std::uintmax_t kMostBytes = 16U << 20U;

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& problem) {
  throw Error(Error::Kind::bad_file, concat("The labels file ", path, ' ', problem));
}

std::string read_text(const std::filesystem::path& path) {
  std::error_code error;
  std::string text = read_start(path, kMostBytes + 1, error);
  if (error) throw Error(Error::Kind::missing_file, concat("Cannot read the labels file ", path, ". Check labels=."));
  if (text.size() > kMostBytes) refuse(path, "is too large to be a list of names. Check labels=.");
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    gsize length = 0;
    const std::unique_ptr<char, decltype(&g_free)> converted(
        g_convert(text.data(), std::ssize(text), "UTF-8", "UTF-16", nullptr, &length, nullptr), g_free);
    if (converted) text.assign(converted.get(), length);
  }
  if (g_utf8_validate_len(text.data(), text.size(), nullptr) == FALSE)
    refuse(path, "is not UTF-8 or UTF-16 text. Save it as UTF-8.");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

// A list or a map from ids, alone or under "names".
Names names_in_yaml(const std::filesystem::path& path, const std::string& text) {
  try {
    const YAML::Node document = YAML::Load(text);
    const bool begins_with_id =
        document.IsMap() && document.size() > 0 && parse_natural(document.begin()->first.as<std::string>(""));
    const YAML::Node listed = document.IsMap() && !begins_with_id ? document["names"] : document;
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
      const int id = parse_natural(key).value_or(kMostLabels);
      if (id >= kMostLabels || (id < std::ssize(names) && !names[id].empty())) {
        refuse(path, concat("has \"", key, "\" on line ", entry.first.Mark().line + 1,
                            ". Number the names from 0, each once."));
      }
      names.resize(std::max<std::size_t>(names.size(), id + 1));
      names[id] = name_of(entry.second);
    }
    return names;
  } catch (const YAML::Exception& problem) {
    refuse(path, concat("is not a YAML list of names: ", problem.msg, " on line ", problem.mark.line + 1,
                        ". Mend it there."));
  }
}

// A line may end in LF, CR or both.
std::string with_line_feeds(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) out += text[i] == '\r' ? '\n' : text[i];
  }
  return out;
}

}  // namespace

LabelsFile::LabelsFile(std::filesystem::path path) : path_(std::move(path)) {
  const std::string text = with_line_feeds(read_text(path_));
  if (std::ranges::count(text, '\n') > kMostLabels) refuse(path_, "is too long to be a list of names. Check labels=.");
  entries_ = split(text, '\n');
  const std::string suffix = lower_case(path_.extension().string());
  is_yaml_ = suffix == ".yaml" || suffix == ".yml" || suffix == ".json" ||
             std::ranges::any_of(entries_, [](const std::string& line) { return line.starts_with("names:"); });
  if (is_yaml_) entries_ = names_in_yaml(path_, text);
  for (std::string& entry : entries_) entry = trim_spaces(entry);
  while (!is_yaml_ && !entries_.empty() && entries_.back().empty()) entries_.pop_back();
}

std::vector<std::string> LabelsFile::names(std::optional<int> classes) const {
  Names names = entries_;
  try {
    if (!is_yaml_) names = read_numbered_labels(entries_, classes).value_or(entries_);
  } catch (const UnclearLabels& problem) {
    refuse(path_, problem.what());
  }
  const bool from_one = is_yaml_ && classes && std::ssize(names) == *classes + 1 && names.front().empty();
  if (from_one) names.erase(names.begin());
  if (classes && std::ssize(names) != *classes) {
    refuse(path_, concat("has ", names.size(), " names, but the model has ", *classes,
                         " classes. Give one name on each line, in the model's order."));
  }
  if (names.empty()) refuse(path_, "has no names. Give one on each line, in the model's order.");
  return one_for_each_class(names, names.size());
}

std::vector<std::string> one_for_each_class(std::vector<std::string> names, std::size_t classes) {
  names.resize(classes);
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (names[id].empty()) names[id] = std::to_string(id);
  }
  return names;
}

}  // namespace gsttorch
