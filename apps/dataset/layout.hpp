// Where training data lies in the output folder. The pictures share one folder, since some tools read no subfolders.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "apps/common/inputs.hpp"

namespace gsttorch::app {

inline constexpr const char* kCropsFolder = "crops";
inline constexpr const char* kDatasetFolder = "dataset";
// These are in kDatasetFolder.
inline constexpr const char* kImagesFolder = "images";
inline constexpr const char* kLabelsFolder = "labels";
inline constexpr const char* kCocoFile = "annotations/instances_default.json";

// Turns any text into one part of a path that every file system and tool takes. Different texts give different names.
std::string portable_name(const std::string& text);

// Names the pictures of one input.
class PictureNames {
 public:
  PictureNames(const Input& input, const std::string& stem);
  // Tells the names from the picture of one frame in `images`, since the input itself may be gone.
  static std::optional<PictureNames> found_in(const std::filesystem::path& images, const std::string& stem,
                                              std::uint64_t frame);

  // It has no extension. For the stem "day1/street", it is "day1~street@000025", or "day1~street" for a photo.
  std::string name(std::uint64_t frame) const;
  std::string file_name(std::uint64_t frame) const { return name(frame) + extension(); }
  std::string labels_name(std::uint64_t frame) const { return name(frame) + ".txt"; }
  // A picture that was stored without loss stays so.
  bool is_lossless() const { return is_lossless_; }
  const char* extension() const { return is_lossless_ ? ".png" : ".jpg"; }

 private:
  explicit PictureNames(const std::string& stem) : base_(portable_name(stem)) {}

  std::string base_;
  bool is_picture_ = false;
  bool is_lossless_ = false;
};

}  // namespace gsttorch::app
