#include "gst/detect/settings.hpp"

#include <tuple>
#include <utility>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {
namespace {

std::vector<Property<DetectSettings>> list_detect_properties() {
  using Self = DetectSettings;
  constexpr BoxLimits kDefaults;
  std::vector<Property<Self>> all;
  append_properties(
      all,
      model_properties("The detector: an ONNX, torch.export or TorchScript file, or an AOTInductor package. Some are "
                       "code: use only files that you trust. A new one takes up the labels, decoder, layout and "
                       "preprocessing that are set by then"));
  all.insert(
      all.end(),
      {
          {g_param_spec_float(
               "threshold", "Threshold",
               "The confidence that an object must exceed. A model's file may state a default of its own", 0, 1,
               kDefaults.threshold, kUnsetUntilGiven),
           &Self::threshold},
          {g_param_spec_float("iou-threshold", "IoU threshold",
                              "The overlap above which the less sure of two boxes of one class is dropped", 0, 1,
                              kDefaults.iou_threshold, kUnsetUntilGiven),
           &Self::iou_threshold},
          {g_param_spec_int("max-detections", "Most detections", "The most objects in a frame; the surest are kept", 1,
                            kMaxDetections, kDefaults.max_detections, kWhilePlaying),
           &Self::max_detections},
          {g_param_spec_string("classes", "Classes",
                               "Names or ids of the classes to find, comma-separated; all if unset", nullptr,
                               kWhilePlaying),
           &Self::classes},
          {g_param_spec_boolean("overlay", "Overlay", "Draw boxes and labels on the outgoing frame", FALSE,
                                kWhilePlaying),
           &Self::overlay},
          {g_param_spec_boolean("tiles", "Tiles",
                                "Also run the model on overlapping tiles of its own size, to find small objects", FALSE,
                                kWhilePlaying),
           &Self::tiles},
          {g_param_spec_float("tile-overlap", "Tile overlap",
                              "The least share of a tile's side that its neighbour covers", 0, kLargestTileOverlap,
                              kDefaultTileOverlap, kWhilePlaying),
           &Self::tile_overlap},
          {g_param_spec_string("region", "Region",
                               "Look only at X,Y,WIDTH,HEIGHT, each from 0 to 1 of the picture as it is displayed",
                               nullptr, kWhilePlaying),
           &Self::region},
          {g_param_spec_string("within", "Within",
                               "Names or ids of earlier objects' classes, comma-separated. The model runs on their "
                               "crops, and finds their children",
                               nullptr, kWhilePlaying),
           &Self::within},
          {g_param_spec_int("max-crops", "Most crops",
                            "The most crops in a frame, or 0 for no limit; further objects are marked as skipped, and "
                            "take turns",
                            0, kLargestMaxCrops, kNoCropLimit, kWhilePlaying),
           &Self::max_crops},
          {g_param_spec_float("crop-margin", "Crop margin",
                              "The share of an object's width and height that its crop adds on each side", 0, 2, 0,
                              kWhilePlaying),
           &Self::crop_margin},
          {g_param_spec_boolean("align", "Align", "Turn a crop upright by its object's keypoints or rotation", TRUE,
                                kWhilePlaying),
           &Self::align},
      });
  append_properties(all, batching_properties());
  all.push_back({g_param_spec_string("decoder", "Decoder",
                                     "A small ONNX, torch.export or TorchScript model that turns the outputs of model, "
                                     "in their order, into a known layout",
                                     nullptr, kBeforeStart),
                 &Self::decoder});
  const std::string layouts =
      concat("The model's family, if its file does not say: auto, ", join(layout_names(), ", "));
  // The specification copies its texts, since this one is not static.
  const auto copied = static_cast<GParamFlags>(kBeforeStart & ~G_PARAM_STATIC_STRINGS);
  all.push_back({g_param_spec_string("layout", "Layout", layouts.c_str(), "auto", copied), &Self::layout});
  append_properties(all, preprocessing_properties());
  append_properties(all, execution_properties());
  return all;
}

}  // namespace

const std::vector<Property<DetectSettings>>& DetectSettings::properties() {
  static const std::vector<Property<DetectSettings>> all = list_detect_properties();
  return all;
}

ModelSpec DetectSettings::model_spec() const {
  ModelSpec spec = common_spec();
  spec.request.model.decoder = decoder;
  if (!is_automatic(layout)) spec.request.model.layout = layout_named(layout).name;
  spec.options = options(ClassChoice(classes));
  return spec;
}

DetectOptions DetectSettings::options(ClassChoice chosen, bool keep_surplus) const {
  const BoxLimits limits{threshold.value_or(BoxLimits{}.threshold), iou_threshold.value_or(BoxLimits{}.iou_threshold),
                         max_detections};
  return {limits, std::move(chosen), keep_surplus, !threshold.has_value(), iou_threshold.has_value()};
}

RegionRules DetectSettings::region_rules(const Region& parsed, ClassChoice parents) const {
  RegionRules rules{parsed, tiles, tile_overlap};
  if (!parents.is_all()) rules.crops = {std::move(parents), {.align = align, .margin = crop_margin}, max_crops};
  return rules;
}

bool DetectSettings::loads_like(DetectSettings other) const {
  std::tie(other.threshold, other.iou_threshold, other.max_detections, other.overlay) =
      std::tie(threshold, iou_threshold, max_detections, overlay);
  std::tie(other.tiles, other.tile_overlap, other.region) = std::tie(tiles, tile_overlap, region);
  std::tie(other.within, other.max_crops, other.crop_margin, other.align) =
      std::tie(within, max_crops, crop_margin, align);
  return other == *this;
}

}  // namespace gsttorch
