// A CSV file as in RFC 4180, which spreadsheets open as UTF-8.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/detect/answers.hpp"
#include "apps/media/partial_file.hpp"

namespace gsttorch::app::survey {

// A cell for a user's text. A spreadsheet never takes it for a formula.
std::string text_cell(std::string_view text);
// A number with a fixed number of decimals, or an empty cell.
std::string fixed(std::optional<double> number, int decimals);

// Two columns for each attribute: its answer and its confidence. A spreadsheet changes no answer into a number or a
// date.
std::vector<std::string> answer_headings(const std::vector<std::string>& attributes);
std::vector<std::string> answer_cells(const std::vector<std::string>& attributes, const std::vector<Answer>& answers);

class CsvFile {
 public:
  CsvFile(const std::filesystem::path& path, std::initializer_list<std::string_view> header,
          const std::vector<std::string>& more = {});

  void add_row(std::initializer_list<std::string_view> cells, const std::vector<std::string>& more = {});
  void commit() { file_.commit(PartialFile::Sync::later); }

 private:
  PartialFile file_;
};

}  // namespace gsttorch::app::survey
