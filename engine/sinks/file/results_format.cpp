#include "engine/sinks/file/results_format.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gsttorch {
namespace {

constexpr off_t kUsualLine = off_t{1} << 16;
constexpr off_t kMaxLine = off_t{1} << 24;
// A crowd's masks and embeddings can take more. Only a file that starts as ours do is read this far.
constexpr off_t kMaxOwnLine = off_t{1} << 28;
constexpr std::string_view kFrameStart = R"({"stream":")";
constexpr std::string_view kLineSpace = " \t\r\n";
// A power cut may leave zeros in place of the last bytes that were written.
constexpr std::string_view kLineSpaceOrZero(" \t\r\n\0", 5);

enum class FileEnd : std::uint8_t { front, back };

// Returns the line at one end of the file, past any `skipped` characters, or nothing if it is longer than any of ours.
std::optional<std::string> outer_line(const FileDescriptor& file, FileEnd end, std::string_view skipped) {
  const off_t size = file.status().st_size;
  for (off_t reach = kUsualLine; reach <= kMaxOwnLine; reach *= 16) {
    if (reach > kMaxLine && file.read_at(0, std::ssize(kFrameStart)) != kFrameStart) break;
    const off_t bytes = std::min(reach, size);
    std::string text = file.read_at(end == FileEnd::front ? 0 : size - bytes, bytes);
    // A file that cannot be read must not be mistaken for an empty one.
    if (text.empty() && file.status().st_size >= size && size > 0) break;
    if (end == FileEnd::back) std::ranges::reverse(text);
    text.erase(0, text.find_first_not_of(skipped));
    const std::size_t newline = text.find('\n');
    if (newline == std::string::npos && bytes < size) continue;
    text.resize(std::min(newline, text.size()));
    if (end == FileEnd::back) std::ranges::reverse(text);
    return text;
  }
  return std::nullopt;
}

// Checks the keys that frames and events have in common.
bool is_whole_result(const std::string& line) {
  const nlohmann::json json = nlohmann::json::parse(line, nullptr, false);
  return json.is_object() && json.contains("stream") && json.contains("frame") && json.contains("pts") &&
         (json.contains("objects") || json.contains("zone"));
}

bool is_torn_result(const std::string& line) {
  const std::string_view written = std::string_view(line).substr(0, line.find('\0'));
  const auto may_begin = [&](std::string_view start) {
    return written.starts_with(start) || start.starts_with(written);
  };
  return (may_begin(kFrameStart) || may_begin(R"({"id":")")) && !nlohmann::json::accept(written);
}

}  // namespace

bool holds_only_results(const FileDescriptor& file) {
  const std::optional<std::string> first = outer_line(file, FileEnd::front, kLineSpace);
  if (!first || first->starts_with('\0')) return false;
  if (first->empty()) return true;
  if (!is_whole_result(*first) && !is_torn_result(*first)) return false;
  const std::optional<std::string> last = outer_line(file, FileEnd::back, kLineSpaceOrZero);
  return last && (is_whole_result(*last) || is_torn_result(*last));
}

std::optional<off_t> start_of_torn_line(const FileDescriptor& file) {
  const std::optional<std::string> last = outer_line(file, FileEnd::back, "");
  if (!last || last->empty()) return std::nullopt;
  const off_t start = file.status().st_size - std::ssize(*last);
  if (is_torn_result(*last)) return start;
  const std::size_t zeros = last->find('\0');
  return zeros == std::string::npos ? std::nullopt : std::optional(start + static_cast<off_t>(zeros));
}

}  // namespace gsttorch
