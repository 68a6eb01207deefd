#include "gst/detect/settings.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {
namespace {

constexpr int kLargestBatch = 256;
constexpr int kLongestTimeout = 60000;

// In the order of the enumeration's values.
constexpr std::array<std::optional<Precision>, 4> kPrecisions{std::nullopt, Precision::fp32, Precision::fp16,
                                                              Precision::bf16};

GType precision_type() {
  static constexpr std::array<GEnumValue, 5> kValues{{{0, "The fastest that keeps accuracy", "auto"},
                                                      {1, "32-bit floating point", "fp32"},
                                                      {2, "16-bit floating point", "fp16"},
                                                      {3, "16-bit brain floating point", "bf16"},
                                                      {}}};
  static const GType type = g_enum_register_static("GstTorchPrecision", kValues.data());
  return type;
}

constexpr std::array<std::optional<Resize>, 4> kResizes{std::nullopt, Resize::letterbox, Resize::letterbox_top_left,
                                                        Resize::stretch};

GType resize_type() {
  static constexpr std::array<GEnumValue, 5> kValues{
      {{0, "As the file or the layout has it", "auto"},
       {1, "Keep the proportions, and pad on both sides", "letterbox"},
       {2, "Keep the proportions, and pad right and below", "letterbox-top-left"},
       {3, "Fill the input", "stretch"},
       {}}};
  static const GType type = g_enum_register_static("GstTorchResize", kValues.data());
  return type;
}

constexpr std::array<std::optional<Channels>, 4> kChannels{std::nullopt, Channels::rgb, Channels::bgr, Channels::grey};

GType channels_type() {
  static constexpr std::array<GEnumValue, 5> kValues{{{0, "As the file or the layout has it", "auto"},
                                                      {1, "Red, green, blue", "rgb"},
                                                      {2, "Blue, green, red", "bgr"},
                                                      {3, "Luma alone", "grey"},
                                                      {}}};
  static const GType type = g_enum_register_static("GstTorchChannels", kValues.data());
  return type;
}

bool is_automatic(std::string_view text) {
  return trim(text).empty() || lower_case(trim(text)) == "auto";
}

// One number for all channels, or one for each. Python's brackets may stay around them.
std::optional<Triple> parse_triple(const char* property, std::string_view text) {
  if (is_automatic(text)) return std::nullopt;
  std::string bare(text);
  std::erase_if(bare, [](char letter) { return std::string_view("[]()").find(letter) != std::string_view::npos; });
  const std::vector<std::string> parts = split(bare, ',');
  Triple values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::optional<float> value = parse_number(parts[i % parts.size()]);
    if (!value || (parts.size() != 1 && parts.size() != 3)) {
      throw Error(Error::Kind::bad_setting,
                  concat(property, '=', text, " is not one number or three. Write them as in ", property,
                         "=123.7,116.3,103.5."));
    }
    values[i] = *value;
  }
  const bool is_std = std::string_view(property) == "std";
  if (std::ranges::any_of(values, [&](float value) { return value < 1 && (value > 0 || is_std); })) {
    throw Error(Error::Kind::bad_setting,
                concat(property, '=', text, " is not on the scale of 0 to 255. Multiply each number by 255",
                       is_std ? ", and keep it above 0." : "."));
  }
  return values;
}

}  // namespace

const std::vector<Property<DetectSettings>>& DetectSettings::properties() {
  using Self = DetectSettings;
  constexpr BoxLimits kUsual;
  static const std::vector<Property<Self>> all{
      {g_param_spec_string(
           "model", "Model",
           "The detector's TorchScript file or .pt2 package. It is code: use only files that you trust. "
           "A new one takes up the labels, layout and preprocessing that are set by then",
           nullptr, kWhilePlaying),
       &Self::model},
      {g_param_spec_string("labels", "Labels",
                           "A file with a class name on each line, or a YOLO data.yaml; the model's own names if unset",
                           nullptr, kBeforeStart),
       &Self::labels},
      {g_param_spec_string("device", "Device",
                           "Where to run: auto, cpu, cuda, cuda:N or N. auto is the first GPU, or else the CPU", "auto",
                           kBeforeStart),
       &Self::device},
      {g_param_spec_enum("precision", "Precision", "The number type of the model's layers", precision_type(), 0,
                         kBeforeStart),
       &Self::precision},
      {g_param_spec_float("threshold", "Threshold", "The confidence that an object must exceed", 0, 1, kUsual.threshold,
                          kWhilePlaying),
       &Self::threshold},
      {g_param_spec_float("iou-threshold", "IoU threshold",
                          "The overlap above which the less sure of two boxes of one class is dropped", 0, 1,
                          kUsual.iou_threshold, kWhilePlaying),
       &Self::iou_threshold},
      {g_param_spec_int("max-detections", "Most detections", "The most objects in a frame; the surest are kept", 1,
                        kMaxDetections, kUsual.max_detections, kWhilePlaying),
       &Self::max_detections},
      {g_param_spec_string("classes", "Classes", "Names or ids of the classes to find, comma-separated; all if unset",
                           nullptr, kWhilePlaying),
       &Self::classes},
      {g_param_spec_boolean("overlay", "Overlay", "Draw boxes and labels on the outgoing frame", FALSE, kWhilePlaying),
       &Self::overlay},
      {g_param_spec_int("inference-interval", "Inference interval", "Infer every nth frame, and pass the others on", 1,
                        G_MAXINT, 1, kWhilePlaying),
       &Self::inference_interval},
      {g_param_spec_int("batch-size", "Batch size", "The most frames in a batch; 0 for automatic", 0, kLargestBatch, 0,
                        kBeforeStart),
       &Self::batch_size},
      {g_param_spec_int("batch-timeout", "Batch timeout",
                        "The most milliseconds that a frame waits for a batch to fill; -1 for automatic", -1,
                        kLongestTimeout, -1, kBeforeStart),
       &Self::batch_timeout},
      {g_param_spec_int("max-latency", "Most latency",
                        "The most milliseconds that a live frame may take; those that would take longer pass "
                        "uninferred. 0 for no limit",
                        0, kLongestTimeout, 500, kWhilePlaying),
       &Self::max_latency},
      {g_param_spec_int("stats-interval", "Stats interval",
                        "The milliseconds between bus messages that hold the stats; 0 for none", 0, G_MAXINT, 0,
                        kBeforeStart),
       &Self::stats_interval},
      {g_param_spec_string(
           "layout", "Layout",
           "The model's family, if its file does not say: auto, yolov5, yolov8, yolov8-transposed, yolox, "
           "end2end, rtdetr-ultralytics, detr, rtdetr, rfdetr or torchvision",
           "auto", kBeforeStart),
       &Self::layout},
      {g_param_spec_string("input-size", "Input size", "The model's input as WIDTHxHEIGHT, if its file does not say",
                           "auto", kBeforeStart),
       &Self::input_size},
      {g_param_spec_enum("resize", "Resize", "How a frame is fitted to the model's input", resize_type(), 0,
                         kBeforeStart),
       &Self::resize},
      {g_param_spec_enum("channels", "Channels", "The colours of the model's input, in their order", channels_type(), 0,
                         kBeforeStart),
       &Self::channels},
      {g_param_spec_string(
           "mean", "Mean",
           "What is subtracted from pixels of 0 to 255: one number, three with commas, or auto for the model's own",
           "auto", kBeforeStart),
       &Self::mean},
      {g_param_spec_string("std", "Standard deviation",
                           "What pixels of 0 to 255 are divided by, after mean: one number, three with commas, or auto "
                           "for the model's own",
                           "auto", kBeforeStart),
       &Self::deviation},
      {g_param_spec_float("pad", "Padding", "The grey around a letterboxed frame; -1 for automatic", -1, 255, -1,
                          kBeforeStart),
       &Self::padding},
      {g_param_spec_boolean("cuda-graph", "CUDA graph", "Replay the model as CUDA graphs", TRUE, kBeforeStart),
       &Self::cuda_graph},
      {g_param_spec_boolean("optimize", "Optimize",
                            "Run a TorchScript model as a plan of fused steps, where it can be planned", TRUE,
                            kBeforeStart),
       &Self::optimize},
  };
  return all;
}

ModelRequest DetectSettings::request() const {
  if (model.empty())
    throw Error(Error::Kind::bad_setting, "No model is set. Set model= to a TorchScript or .pt2 file.");
  ModelOptions options{kPrecisions.at(precision),
                       {},
                       {},
                       optimize,
                       kResizes.at(resize),
                       kChannels.at(channels),
                       parse_triple("mean", mean),
                       parse_triple("std", deviation)};
  if (padding >= 0) options.padding = padding;
  if (!is_automatic(layout)) options.layout = layout_named(layout).name;
  if (!is_automatic(input_size)) options.input_size = parse_input_size(input_size);
  return {model, parse_device(device), options, cuda_graph, batch_size};
}

bool DetectSettings::loads_like(DetectSettings other) const {
  std::tie(other.device, other.threshold, other.iou_threshold, other.max_detections, other.overlay,
           other.inference_interval, other.max_latency) =
      std::tie(device, threshold, iou_threshold, max_detections, overlay, inference_interval, max_latency);
  return other == *this;
}

std::optional<Clock::duration> DetectSettings::bound() const {
  if (max_latency == 0) return std::nullopt;
  return std::chrono::milliseconds(max_latency);
}

std::optional<Clock::duration> DetectSettings::timeout() const {
  if (batch_timeout < 0) return std::nullopt;
  return std::chrono::milliseconds(batch_timeout);
}

}  // namespace gsttorch
