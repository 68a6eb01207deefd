#include "gst/base/inference/settings.hpp"

#include <algorithm>
#include <array>

#include "engine/core/error.hpp"
#include "engine/core/resize_modes.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr int kMaxBatchSize = 256;
constexpr int kMaxTimeoutMs = 60000;

// Each of these arrays is indexed by the value of the enumeration below it.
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

constexpr std::array<std::optional<Resize>, 6> kResizes{std::nullopt,    Resize::letterbox, Resize::letterbox_top_left,
                                                        Resize::stretch, Resize::crop,      kCropFloor};

GType resize_type() {
  static constexpr std::array<GEnumValue, 7> kValues{
      {{0, "As the file or the layout has it", "auto"},
       {1, "Keep the proportions, and pad on both sides", "letterbox"},
       {2, "Keep the proportions, and pad right and below", "letterbox-top-left"},
       {3, "Fill the input", "stretch"},
       {4, "Keep the proportions, fill the input, and take the middle", "crop"},
       {5, "Like crop, with the corner rounded down as in Transformers", "crop-floor"},
       {}}};
  static const GType type = g_enum_register_static("GstTorchResize", kValues.data());
  return type;
}

constexpr std::array<std::optional<Interpolation>, 5> kInterpolations{std::nullopt, Interpolation::bilinear,
                                                                      Interpolation::bilinear_antialiased,
                                                                      Interpolation::bicubic, Interpolation::gaussian};

GType interpolation_type() {
  static constexpr std::array<GEnumValue, 6> kValues{
      {{0, "As the file or the layout has it", "auto"},
       {1, "Bilinear without antialiasing, as in OpenCV", "bilinear"},
       {2, "Bilinear with antialiasing, as in Pillow and torchvision", "bilinear-antialiased"},
       {3, "Bicubic with antialiasing, as in Pillow and torchvision", "bicubic"},
       {4, "Bilinear after a Gaussian blur, as in scikit-image", "gaussian"},
       {}}};
  static const GType type = g_enum_register_static("GstTorchInterpolation", kValues.data());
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

// Takes one number for all channels, or one for each. They may be in brackets, as copied from Python.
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

std::vector<Property<InferenceSettings>> model_properties(const char* model_description) {
  using Self = InferenceSettings;
  return {
      {g_param_spec_string("model", "Model", model_description, nullptr, kWhilePlaying), &Self::model},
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
  };
}

std::vector<Property<InferenceSettings>> batching_properties() {
  using Self = InferenceSettings;
  return {
      {g_param_spec_int("inference-interval", "Inference interval", "Infer every nth frame, and pass the others on", 1,
                        G_MAXINT, 1, kWhilePlaying),
       &Self::inference_interval},
      {g_param_spec_int("batch-size", "Batch size", "The most frames in a batch; 0 for automatic", 0, kMaxBatchSize, 0,
                        kBeforeStart),
       &Self::batch_size},
      {g_param_spec_int("batch-timeout", "Batch timeout",
                        "The most milliseconds that a frame waits for a batch to fill; -1 for automatic", -1,
                        kMaxTimeoutMs, -1, kBeforeStart),
       &Self::batch_timeout},
      {g_param_spec_int("max-latency", "Most latency",
                        "The most milliseconds that a live frame may take; those that would take longer pass "
                        "uninferred. 0 for no limit",
                        0, kMaxTimeoutMs, 500, kWhilePlaying),
       &Self::max_latency},
      {g_param_spec_int("stats-interval", "Stats interval",
                        "The milliseconds between bus messages that hold the stats; 0 for none", 0, G_MAXINT, 0,
                        kBeforeStart),
       &Self::stats_interval},
  };
}

std::vector<Property<InferenceSettings>> preprocessing_properties() {
  using Self = InferenceSettings;
  return {
      {g_param_spec_string("input-size", "Input size", "The model's input as WIDTHxHEIGHT, if its file does not say",
                           "auto", kBeforeStart),
       &Self::input_size},
      {g_param_spec_enum("resize", "Resize", "How a frame is fitted to the model's input", resize_type(), 0,
                         kBeforeStart),
       &Self::resize},
      {g_param_spec_enum("interpolation", "Interpolation", "The filter with which a frame is resized",
                         interpolation_type(), 0, kBeforeStart),
       &Self::interpolation},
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
  };
}

std::vector<Property<InferenceSettings>> execution_properties() {
  using Self = InferenceSettings;
  return {
      {g_param_spec_boolean("cuda-graph", "CUDA graph", "Replay the model as CUDA graphs", TRUE, kBeforeStart),
       &Self::cuda_graph},
      {g_param_spec_boolean("optimize", "Optimize", "Run the model as a plan of fused steps, where it can be planned",
                            TRUE, kBeforeStart),
       &Self::optimize},
  };
}

bool is_automatic(std::string_view text) {
  return trim(text).empty() || lower_case(trim(text)) == "auto";
}

ModelSpec InferenceSettings::common_spec() const {
  if (model.empty())
    throw Error(Error::Kind::bad_setting, "No model is set. Set model= to an ONNX, .pt2 or TorchScript file.");
  ModelOptions options{kPrecisions.at(precision),
                       {},
                       {},
                       optimize,
                       kResizes.at(resize),
                       kChannels.at(channels),
                       parse_triple("mean", mean),
                       parse_triple("std", deviation)};
  options.interpolation = kInterpolations.at(interpolation);
  if (padding >= 0) options.padding = padding;
  if (!is_automatic(input_size)) options.input_size = parse_input_size(input_size);
  ModelSpec spec{{model, parse_device(device), options, cuda_graph, batch_size}, labels};
  if (batch_timeout >= 0) spec.batch_timeout = std::chrono::milliseconds(batch_timeout);
  return spec;
}

std::optional<Clock::duration> InferenceSettings::latency_bound() const {
  if (max_latency == 0) return std::nullopt;
  return std::chrono::milliseconds(max_latency);
}

}  // namespace gsttorch
