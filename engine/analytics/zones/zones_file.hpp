// The file that names a camera's polygons and lines. docs/counting.md describes it.
#pragma once

#include <filesystem>
#include <string_view>

#include "engine/analytics/zones/zone.hpp"

namespace gsttorch {

// Both throw an Error that names the mistake and its place.
std::vector<Zone> read_zones_file(const std::filesystem::path& file);
std::vector<Zone> parse_zones(std::string_view text);

}  // namespace gsttorch
