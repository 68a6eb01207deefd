#pragma once

#include <filesystem>
#include <string>
#include <system_error>

namespace gsttorch {

// No more than `bytes` of a file, since a mistaken path may name an endless one. Sets `error` if it cannot be read.
std::string read_start(const std::filesystem::path& path, std::size_t bytes, std::error_code& error);

}  // namespace gsttorch
