#include "apps/survey/report/answer_tables.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "apps/survey/csv_file.hpp"
#include "apps/survey/report/html.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app::survey {

std::string answer_tables(const AttributeTallies& attributes, InAndOut total, bool is_line) {
  constexpr std::size_t kMostRows = 25;
  // An object that enters an area and leaves it is one visit.
  const auto visits = [&](InAndOut count) { return is_line ? count.in + count.out : count.in; };
  const auto row = [&](const std::string& name, InAndOut count) {
    if (count.in + count.out == 0) return std::string();
    const double share = static_cast<double>(visits(count)) / std::max(1.0, static_cast<double>(visits(total)));
    return table_row(
        {name, grouped(count.in), grouped(count.out), grouped(visits(count)), fixed(100 * share, 1) + '%'});
  };
  std::string html;
  for (const auto& [attribute, tally] : attributes) {
    std::vector<std::pair<std::string, InAndOut>> answers(tally.answers.begin(), tally.answers.end());
    std::ranges::stable_sort(answers, std::greater(), [&](const auto& entry) { return visits(entry.second); });
    answers.resize(std::min(answers.size(), kMostRows));
    InAndOut others = tally.answered;
    std::string rows;
    for (const auto& [text, count] : answers) {
      rows += row(html_name(text), count);
      others = others - count;
    }
    rows += row("<i>Other answers, which events.csv has</i>", others) + row("<i>No answer</i>", total - tally.answered);
    html += table({html_name(attribute), "In", "Out", "Total", "Share"}, rows);
  }
  return html;
}

}  // namespace gsttorch::app::survey
