// Decodes picture files to the pixels that OpenCV and Pillow give: 8-bit RGB, with alpha and colour profiles ignored.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace gsttorch::files {

// A size past the limit of frames is an Error.
void check_frame_size(std::uint64_t width, std::uint64_t height);

struct Picture {
  // A black one. A size past the limit is an Error.
  Picture(std::uint64_t columns, std::uint64_t rows);

  // As GStreamer lays out RGB.
  std::size_t stride() const { return (3 * width + 3) / 4 * 4; }
  std::size_t bytes() const { return stride() * height; }
  std::uint8_t* row(std::size_t y) const { return pixels.get() + y * stride(); }

  std::size_t width;
  std::size_t height;
  std::unique_ptr<std::uint8_t, decltype(&std::free)> pixels{nullptr, std::free};
  int orientation = 1;                                // As EXIF numbers them, from 1 to 8.
  std::optional<std::chrono::milliseconds> duration;  // Of a frame of an animation.
  std::string flaw;                                   // What the user should know, though the picture can be used.
};

// Tells whether it wants another.
using PictureTaker = std::function<bool(Picture)>;

// Each hands over the file's pictures in order. Damage is an Error, whose text does not name the file.
using PictureReader = void (*)(const std::string& path, const PictureTaker& take);
void read_jpeg(const std::string& path, const PictureTaker& take);
void read_png(const std::string& path, const PictureTaker& take);
void read_tiff(const std::string& path, const PictureTaker& take);
void read_webp(const std::string& path, const PictureTaker& take);

// The reader of a file that begins with these bytes, or null.
inline constexpr std::size_t kSignatureBytes = 12;
PictureReader picture_reader_for(std::string_view signature);

}  // namespace gsttorch::files
