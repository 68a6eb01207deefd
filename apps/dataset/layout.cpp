#include "apps/dataset/layout.hpp"

#include <glib.h>

#include <algorithm>
#include <iomanip>
#include <iterator>
#include <system_error>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/common/hash.hpp"
#include "apps/media/media_format.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {

// A name that had to change gets a checksum of the text. "~" and "@" are our own separators.
std::string portable_name(const std::string& text) {
  constexpr std::size_t kLongestName = 200;
  std::string name = printable(text);
  std::ranges::replace_if(name, [](char letter) { return mentions("\\:*?\"<>|#%~@", {&letter, 1}); }, '_');
  if (name.size() > kLongestName) name.resize(g_utf8_find_prev_char(name.data(), &name[kLongestName]) - name.data());
  if (name.starts_with('.') || name.starts_with(' ')) name.front() = '_';
  if (name.ends_with('.') || name.ends_with(' ')) name.back() = '_';
  const bool has_changed = name != text || name.empty();
  std::ranges::replace(name, '/', '~');
  if (!has_changed) return name;
  return concat(name, "@x", sha256_of(text).substr(0, 12));
}

PictureNames::PictureNames(const Input& input, const std::string& stem)
    : base_(portable_name(stem)), is_picture_(input.kind == Input::Kind::picture) {
  if (!is_picture_) return;
  const MediaFormat format = output_format_for(input.location);
  is_lossless_ = format == MediaFormat::png || format == MediaFormat::tiff;
}

std::optional<PictureNames> PictureNames::found_in(const std::filesystem::path& images, const std::string& stem,
                                                   std::uint64_t frame) {
  PictureNames names(stem);
  for (const auto& [is_picture, is_lossless] : {std::pair(true, false), {true, true}, {false, false}}) {
    if (is_picture && frame > 0) continue;
    names.is_picture_ = is_picture;
    names.is_lossless_ = is_lossless;
    if (std::error_code ignored; std::filesystem::exists(images / names.file_name(frame), ignored)) return names;
  }
  return std::nullopt;
}

std::string PictureNames::name(std::uint64_t frame) const {
  return is_picture_ && frame == 0 ? base_ : concat(base_, '@', std::setfill('0'), std::setw(6), frame);
}

}  // namespace gsttorch::app
