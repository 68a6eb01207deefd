// Says why MODEL cannot run, and what to do, in the command's words.
#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/model/file_kind.hpp"

namespace gsttorch::app {

class RefusedModel : public Error {
 public:
  RefusedModel(std::string what_it_is, const std::string& message, Kind kind = Kind::bad_file)
      : Error(kind, message), what_it_is_(std::move(what_it_is)) {}

  // A word for programs: one of torchdetect's file kinds, or "video", "picture", "hugging-face", "torchvision" or
  // "timm".
  const std::string& what_it_is() const { return what_it_is_; }

 private:
  std::string what_it_is_;
};

// `error` is torchdetect's own refusal of the file.
RefusedModel refusal_of(const std::filesystem::path& file, const NotAModel& error);

// `subject` starts the message, and says what would have to be unpickled.
RefusedModel refusal_to_unpickle(std::string what_it_is, const std::string& subject);

}  // namespace gsttorch::app
