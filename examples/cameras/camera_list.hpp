// Reads the camera list, which has a name and a URI on each line. Blank lines and lines that start with # are skipped.
#pragma once

#include <glib.h>

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using CameraList = std::map<std::string, std::string>;  // URIs by name.

inline std::string read_text(const std::string& path) {
  gchar* bytes = nullptr;
  gsize length = 0;
  if (g_file_test(path.c_str(), G_FILE_TEST_IS_REGULAR) == FALSE ||
      g_file_get_contents(path.c_str(), &bytes, &length, nullptr) == FALSE) {
    throw std::runtime_error("Cannot read " + path + ". Give a file with NAME URI on each line.");
  }
  const std::unique_ptr<gchar, decltype(&g_free)> owned(bytes, g_free);
  if (g_utf8_validate_len(bytes, length, nullptr) == FALSE) {
    throw std::runtime_error(path + " is not UTF-8 text. Save it as UTF-8.");
  }
  return {bytes, length};
}

inline std::vector<std::string> split_at(const char* pattern, const std::string& text) {
  const std::unique_ptr<gchar*, decltype(&g_strfreev)> parts(
      g_regex_split_simple(pattern, text.c_str(), GRegexCompileFlags{}, GRegexMatchFlags{}), g_strfreev);
  return {parts.get(), parts.get() + g_strv_length(parts.get())};
}

// Errors do not quote the line, since a URI may hold a password.
inline CameraList read_camera_list(const std::string& path) {
  CameraList list;
  int number = 0;
  for (const std::string& line : split_at(R"(\r\n|\r|\n)", read_text(path))) {
    const std::string place = "Line " + std::to_string(++number) + " of " + path;
    std::vector<std::string> words = split_at(R"([\s\x{FEFF}]+)", line);  // A byte order mark counts as a space.
    std::erase(words, "");
    if (words.empty() || words[0].starts_with('#')) continue;
    if (words.size() != 2 || words[0].find("://") != std::string::npos) {
      throw std::runtime_error(place + " is not a camera. Write a name and a URI, as in: door rtsp://HOST/PATH");
    }
    if (!list.emplace(words[0], words[1]).second) {
      throw std::runtime_error(place + " repeats a name. Give each camera its own.");
    }
  }
  return list;
}
