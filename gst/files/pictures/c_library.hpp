// What the readers need to call their C libraries.
#pragma once

#include <array>
#include <cerrno>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <system_error>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::files {

struct FileClose {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FilePtr = std::unique_ptr<std::FILE, FileClose>;

inline FilePtr open_picture(const std::string& path) {
  FilePtr file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw std::system_error(errno, std::generic_category());
  return file;
}

// `detail` is the library's own message.
inline Error undecodable(const char* format, std::string_view detail) {
  return {Error::Kind::bad_file,
          concat("It is a ", format, " that is damaged or of a kind that cannot be read (", detail, ").")};
}

// Copies the first three of each pixel's four bytes.
inline void drop_alpha(const std::uint8_t* from, std::uint8_t* to, std::size_t pixels) {
  for (std::size_t x = 0; x < pixels; ++x) {
    for (std::size_t colour = 0; colour < 3; ++colour) to[3 * x + colour] = from[4 * x + colour];
  }
}

// The error callbacks of libjpeg and libpng must not return, and an exception must not cross C code. So they jump.
class ErrorExit {
 public:
  // Returns whether `calls` ran to their end. They must hold nothing that has a destructor.
  template <class Calls>
  bool completes(const Calls& calls) {
    if (setjmp(jump_buffer_) != 0) return false;
    calls();
    return true;
  }

  template <class Calls>
  void run(const char* format, const Calls& calls) {
    if (!completes(calls)) throw undecodable(format, message_.data());
  }

  [[noreturn]] void jump(const char* message) {
    std::snprintf(message_.data(), message_.size(), "%s", message);
    std::longjmp(jump_buffer_, 1);
  }

 private:
  std::jmp_buf jump_buffer_{};
  std::array<char, 256> message_{};
};

}  // namespace gsttorch::files
