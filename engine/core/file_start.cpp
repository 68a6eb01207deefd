#include "engine/core/file_start.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

namespace gsttorch {

std::string read_start(const std::filesystem::path& path, std::size_t bytes, std::error_code& error) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> block{}; file && text.size() < bytes;) {
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  error = file || file.eof() ? std::error_code() : std::error_code(errno, std::generic_category());
  text.resize(std::min(text.size(), bytes));
  return text;
}

}  // namespace gsttorch
