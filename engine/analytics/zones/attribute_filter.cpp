#include "engine/analytics/zones/attribute_filter.hpp"

#include <glib.h>

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kMostLabelsInMessage = 12;

// A number is an id only if the classes are not named by numbers.
bool is_named_by(const std::string& label, std::optional<int> class_id, std::span<const std::string> values) {
  const bool has_usable_id = class_id && !parse_natural(label);
  const std::string name = filter_value(label);
  return std::ranges::any_of(values, [&](const std::string& value) {
    return value == name || (has_usable_id && parse_natural(value) == class_id);
  });
}

// Readers give one plate as AB123, AB-123 or AB:123.
std::vector<gunichar> letters_and_digits(const std::string& text) {
  std::vector<gunichar> kept;
  const std::string folded = fold_case(text);
  for (const char* at = folded.c_str(); *at != '\0'; at = g_utf8_find_next_char(at, nullptr)) {
    if (const gunichar each = g_utf8_get_char_validated(at, -1); g_unichar_isalnum(each) != FALSE) kept.push_back(each);
  }
  return kept;
}

bool is_among(const Attribute& answer, std::span<const std::string> values) {
  if (answer.kind != Attribute::Kind::text) return is_named_by(answer.label, answer.class_id, values);
  const std::vector<gunichar> text = letters_and_digits(answer.label);
  return std::ranges::any_of(values, [&](const std::string& value) { return letters_and_digits(value) == text; });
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
    } else if (is_among(*answer, filter.values) == filter.negated) {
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
