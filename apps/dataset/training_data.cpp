#include "apps/dataset/training_data.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/dataset/class_names.hpp"
#include "apps/dataset/coco.hpp"
#include "apps/dataset/frame_files.hpp"
#include "apps/dataset/labelled_frame.hpp"
#include "apps/dataset/layout.hpp"
#include "apps/dataset/yolo.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// An object that is in a picture and has no label teaches a model that it is background.
void require_whole_labels(const std::vector<RunDetector>& detectors, const char* flag) {
  for (const RunDetector& detector : detectors) {
    if (detector.has_region) {
      throw Error(Error::Kind::bad_setting,
                  concat(flag,
                         " saves whole pictures, so the objects outside --region would have no labels, and would "
                         "train as background. Leave --region out, or crop the pictures first."));
    }
    if (const RunDetector& first = detectors.front();
        !detector.is_within && detector.inference_interval != first.inference_interval) {
      throw Error(Error::Kind::bad_setting,
                  concat(flag, " needs the labels of all models in each picture. Give ", first.name, " and ",
                         detector.name, " the same --inference-interval."));
    }
  }
}

}  // namespace

std::vector<std::string> TrainingData::reserved_names() const {
  return {kCropsFolder, kDatasetFolder};
}

bool TrainingData::is_wanted(const DetectRun& /*run*/) {
  return options_.crops || options_.has_labels();
}

std::string TrainingData::settings() const {
  const bool has_shapes = options_.yolo && scheme_.yolo_task() != LabelScheme::YoloTask::detect;
  return concat("crops=", options_.crops, " images=", options_.has_labels(), " yolo=", options_.yolo,
                has_shapes ? scheme_.yolo_task_name() : "");
}

void TrainingData::start(const DetectRun& run) {
  if (run.detectors.empty()) {
    const char* flag = options_.crops ? "--crops" : options_.yolo ? "--yolo" : "--coco";
    throw Error(Error::Kind::bad_setting,
                concat(flag, " saves objects, and ", run.model_name,
                       " is a classifier, which finds none. Leave the flag out, or give a detector as MODEL."));
  }
  if (options_.has_labels()) require_whole_labels(run.detectors, options_.yolo ? "--yolo" : "--coco");
  run_ = run;
  scheme_ = LabelScheme(run.detectors, options_.yolo_task);
}

std::vector<std::string> TrainingData::concluding_names() const {
  if (!options_.has_labels()) return {};
  return {kDatasetFolder};
}

std::unique_ptr<FrameOutput> TrainingData::open(const Input& input, const std::string& stem,
                                                const std::filesystem::path& folder) {
  return std::make_unique<FrameFiles>(options_, scheme_, PictureNames(input, stem), folder);
}

// Whether an earlier run's input has all the files that this run writes, and labels that mean the same.
bool TrainingData::fits(const LabelledInput& earlier) const {
  const auto has_picture = [&](const std::string& name) {
    std::error_code ignored;
    return std::filesystem::exists(run_.out / kDatasetFolder / kImagesFolder / name, ignored);
  };
  const auto is_our_class = [&](const LabelledObject& object) {
    const int id = scheme_.class_id(object);
    return scheme_.has_same_shape(object) &&
           (run_.classes.empty() || (std::cmp_less(id, run_.classes.size()) && run_.classes.at(id) == object.label));
  };
  const auto has_our_rows = [&](const std::string& name) {
    std::ifstream file(run_.out / kDatasetFolder / kLabelsFolder / name);
    std::string row;
    return std::getline(file, row) ? scheme_.fits_yolo_row(split(trim(row), ' ').size()) : file.is_open();
  };
  bool all_fit = true;
  read_labelled_frames(earlier.lines, [&](const LabelledFrame& frame) {
    all_fit = all_fit && has_picture(earlier.names.file_name(frame.number)) &&
              (!options_.yolo || has_our_rows(earlier.names.labels_name(frame.number))) &&
              std::ranges::all_of(frame.objects, is_our_class);
  });
  return all_fit;
}

// The pictures of earlier runs stay in the folder, so the set covers them too.
void TrainingData::conclude(const std::vector<InputResults>& results, const std::filesystem::path& folder) {
  if (!options_.has_labels()) return;
  DatasetDescription dataset{.scheme = scheme_,
                             .origin = concat("These pictures are model-labelled, by ", printable(run_.model_name),
                                              " in gst-torch " GSTTORCH_VERSION "."),
                             .folder = folder / kDatasetFolder};
  std::uint64_t incomplete = 0;
  for (const InputResults& result : results) {
    const FrameCounts counts = count_labelled_frames(result.lines);
    incomplete += counts.incomplete;
    if (counts.first_complete) dataset.inputs.push_back({PictureNames(result.input, result.stem), result.lines});
  }
  if (incomplete > 0) {
    warn(concat("The training set leaves out ", counted(incomplete, "frame"),
                " in which a model skipped tiles or objects, since what it missed would train as background. "
                "--max-crops, a second model's --inference-interval and a camera that is too fast cause that."));
  }
  std::size_t left_out = 0;
  for (const EarlierResults& other : others_) {
    const std::optional<std::uint64_t> first = count_labelled_frames(other.lines).first_complete;
    if (!first) continue;
    const std::optional<PictureNames> names =
        PictureNames::found_in(run_.out / kDatasetFolder / kImagesFolder, other.stem, *first);
    if (!names) continue;
    if (const LabelledInput input{*names, other.lines}; fits(input)) {
      dataset.inputs.push_back(input);
    } else {
      ++left_out;
    }
  }
  dataset.has_other_pictures = left_out > 0;
  if (left_out > 0) {
    warn(concat("The training set leaves out ", counted(left_out, "input"),
                " of earlier runs, with other classes, other shapes or missing files. Give those inputs too, to label "
                "them anew."));
  }
  std::ranges::sort(dataset.inputs, {}, &LabelledInput::lines);
  dataset.classes = dataset_class_names(run_.classes, dataset.inputs, scheme_);
  if (options_.coco) write_coco(dataset);
  if (options_.yolo) write_yolo_description(dataset, options_.val_percent);
}

}  // namespace gsttorch::app
