#pragma once

#include <string_view>

namespace gsttorch::files {

// What comes before the EXIF data in a JPEG, and in some files of other formats.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// Returns 1 to 8. It is 1, upright, if the data names no orientation or is damaged.
int exif_orientation(std::string_view exif);

}  // namespace gsttorch::files
