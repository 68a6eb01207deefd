#include "engine/analytics/zones/attribute_filter.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kMostLabelsInMessage = 12;

// A number is an id only if the classes are not named by numbers, and never for a text.
bool is_named_by(const std::string& label, std::optional<int> class_id, std::span<const std::string> values) {
  const bool has_usable_id = class_id && !parse_natural(label);
  const std::string name = filter_value(label);
  return std::ranges::any_of(values, [&](const std::string& value) {
    return value == name || (has_usable_id && parse_natural(value) == class_id);
  });
}

}  // namespace

std::string filter_value(const std::string& text) {
  return trim_spaces(fold_case(text));
}

Verdict judge(std::span<const AttributeFilter> filters, const TrackAnswers& answers) {
  Verdict verdict = Verdict::accepted;
  for (const AttributeFilter& filter : filters) {
    const Attribute* answer = answers.find(filter.name);
    if (answer == nullptr) {
      verdict = Verdict::unanswered;
    } else if (is_named_by(answer->label, answer->class_id, filter.values) == filter.negated) {
      return Verdict::rejected;
    }
  }
  return verdict;
}

bool is_among_labels(const std::string& value, std::span<const std::string> labels) {
  for (int id = 0; id < std::ssize(labels); ++id) {
    if (is_named_by(labels[id], id, {&value, 1})) return true;
  }
  return false;
}

std::string advice_on_value(const std::string& value, std::span<const std::string> labels) {
  ClassChoice typed;
  typed.add(value);
  const auto meant =
      std::ranges::find_if(labels, [&](const std::string& label) { return typed.misspelling_of(label).has_value(); });
  const std::size_t shown = std::min(labels.size(), kMostLabelsInMessage);
  return concat(meant != labels.end() ? concat("Did you mean \"", *meant, "\"? ") : "",
                "Use one of its classifier's labels: ", join(labels.first(shown), ", "),
                shown < labels.size() ? concat(" and ", labels.size() - shown, " more.") : ".");
}

}  // namespace gsttorch
