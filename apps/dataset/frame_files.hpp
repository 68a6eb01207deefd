// Writes what each frame gives a training set: its picture, its YOLO labels and its crops.
#pragma once

#include <filesystem>

#include "apps/dataset/labelled_frame.hpp"
#include "apps/dataset/layout.hpp"
#include "apps/dataset/options.hpp"
#include "apps/dataset/scheme.hpp"
#include "apps/detect/extension.hpp"
#include "apps/media/pixels/frame_converter.hpp"

namespace gsttorch::app {

// A photo is written anew, never linked or copied. Tools disagree about EXIF's orientation, and Ultralytics overwrites
// a JPEG that has data after its end.
class FrameFiles final : public FrameOutput {
 public:
  FrameFiles(const DatasetOptions& options, const LabelScheme& scheme, PictureNames names,
             std::filesystem::path folder);

  void write(const Frame& frame) override;

 private:
  void write_picture(const std::filesystem::path& path, const Plane& pixels) const;
  void write_crops(const LabelledFrame& frame, const Plane& pixels) const;

  DatasetOptions options_;
  const LabelScheme& scheme_;
  PictureNames names_;
  std::filesystem::path folder_;
  FrameConverter converter_;
};

}  // namespace gsttorch::app
