#include "apps/dataset/frame_files.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "apps/dataset/yolo.hpp"
#include "apps/media/partial_file.hpp"
#include "apps/media/pictures/encoders.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// The box's nearest pixels, and at least one.
Rect crop_area(const LabelledObject& object, Size picture) {
  const auto nearest = [](double place, int low, int high) {
    return std::clamp(static_cast<int>(std::lround(place)), low, high);
  };
  const int left = nearest(object.x, 0, picture.width - 1);
  const int top = nearest(object.y, 0, picture.height - 1);
  return {left, top, nearest(object.x + object.width, left + 1, picture.width) - left,
          nearest(object.y + object.height, top + 1, picture.height) - top};
}

}  // namespace

FrameFiles::FrameFiles(const DatasetOptions& options, const LabelScheme& scheme, PictureNames names,
                       std::filesystem::path folder)
    : options_(options), scheme_(scheme), names_(std::move(names)), folder_(std::move(folder)) {}

void FrameFiles::write(const Frame& frame) {
  const std::optional<LabelledFrame> labelled = labelled_frame(frame.line());
  if (!labelled) return;
  const bool is_in_set = options_.has_labels() && labelled->is_complete;
  if (!is_in_set && (!options_.crops || labelled->objects.empty())) return;
  const VideoFrame stored{.buffer = gst_sample_get_buffer(frame.sample()), .caps = gst_sample_get_caps(frame.sample())};
  const Image upright = turned(converter_.to_rgb(stored), labelled->orientation);
  if (options_.crops) write_crops(*labelled, upright.plane());
  if (!is_in_set) return;
  const std::filesystem::path dataset = folder_ / kDatasetFolder;
  // Ultralytics takes a picture without a label file for one with no objects. So the labels come first, and belong to
  // their input as its pictures do, whichever inputs a later run is given.
  if (options_.yolo) {
    write_whole_file(dataset / kLabelsFolder / names_.labels_name(labelled->number), yolo_labels(*labelled, scheme_),
                     PartialFile::Sync::later);
  }
  write_picture(dataset / kImagesFolder / names_.file_name(labelled->number), upright.plane());
}

void FrameFiles::write_picture(const std::filesystem::path& path, const Plane& pixels) const {
  write_whole_file(path, (names_.is_lossless() ? encode_png : encode_jpeg)(pixels, ""), PartialFile::Sync::later);
}

void FrameFiles::write_crops(const LabelledFrame& frame, const Plane& pixels) const {
  for (const LabelledObject& object : frame.objects) {
    const std::string name = concat(names_.name(frame.number), '@', object.id, names_.extension());
    write_picture(folder_ / kCropsFolder / portable_name(object.label) / name,
                  pixels.part(crop_area(object, pixels.size)));
  }
}

}  // namespace gsttorch::app
