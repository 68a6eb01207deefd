#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iomanip>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "apps/common/console.hpp"
#include "apps/inspect/report.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

constexpr int kHeadingWidth = 15;
constexpr std::size_t kTextWidth = 85;

std::string report_row(std::string_view heading, const std::string& text) {
  return concat(std::left, std::setw(kHeadingWidth), heading, printable(text), '\n');
}

std::string with_decimals(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

// `source` is one of model-info's.
std::string origin(const std::string& source, std::string_view flag, std::string_view guess) {
  if (source == "file") return " (from the file)";
  return source == "property" ? concat(" (from ", flag, ')') : concat(" (a guess: ", guess, ')');
}

std::string format_name(const std::string& format) {
  if (format == "onnx") return "ONNX";
  if (format == "torchscript") return "TorchScript";
  return format == "aotinductor" ? "AOTInductor package" : format + " archive";
}

std::string describe_format(const Model& model) {
  const ModelInfo& info = model.info();
  std::error_code error;
  const auto bytes = static_cast<double>(std::filesystem::file_size(model.file(), error));
  return concat(format_name(info.format), error ? "" : concat(", ", with_decimals(bytes / 1e6, 1), " MB"),
                info.exporter.empty() ? ", with no metadata" : concat(", with metadata from ", info.exporter));
}

std::string describe_task(const ModelInfo& info) {
  if (info.task == "classify") return "classify: one class for each picture, or for each object with --then";
  if (info.task == "text") return "text: it reads one line in each picture, or in each object with --then";
  if (info.task == "embed")
    return concat("embed: ", info.embedding_size,
                  " numbers for each picture, or for each object with --then or --reid");
  const std::string keypoints = info.keypoints > 0 ? concat(" and ", info.keypoints, " keypoints") : "";
  if (info.task == "segment")
    return concat("segment: a box", keypoints.empty() ? " and" : ",", " a mask", keypoints, " for each object");
  if (info.task == "obb") return "obb: a rotated box for each object";
  return keypoints.empty() ? info.task : concat(info.task, ": a box", keypoints, " for each object");
}

// A class without a name is labelled with its id.
bool names_any_class(const ModelInfo& info) {
  for (std::size_t id = 0; id < info.labels.size(); ++id) {
    if (info.labels[id] != std::to_string(id)) return true;
  }
  return false;
}

std::string alphabet_row(const ModelInfo& info) {
  constexpr std::size_t kMostShown = 100;
  const std::span shown = std::span(info.labels).first(std::min(info.labels.size(), kMostShown));
  return report_row("Alphabet",
                    concat(info.labels.size(), " symbols with the blank", origin(info.labels_source, "--labels", ""))) +
         report_row("",
                    join(shown.subspan(shown.empty() ? 0 : 1), "") + (shown.size() < info.labels.size() ? "..." : ""));
}

std::string class_rows(const ModelInfo& info) {
  if (info.task == "embed") return {};
  if (info.task == "text") return alphabet_row(info);
  if (info.labels_source != "property" && !names_any_class(info)) {
    const std::string count = info.counts_classes ? concat(info.labels.size()) : "An unknown number";
    return report_row("Classes", count + ", without names. --labels FILE names them");
  }
  std::string rows = report_row("Classes", concat(info.labels.size(), origin(info.labels_source, "--labels", "")));
  std::string line;
  for (std::size_t id = 0; id < info.labels.size(); ++id) {
    const std::string entry = concat(id, ' ', info.labels[id], id + 1 < info.labels.size() ? "," : "");
    if (!line.empty() && line.size() + entry.size() >= kTextWidth) {
      rows += report_row("", line);
      line.clear();
    }
    line += line.empty() ? entry : ' ' + entry;
  }
  return rows + report_row("", line);
}

std::string describe_preprocessing(const ModelInfo& info) {
  return concat(info.resize, info.resize.starts_with("letterbox") ? concat(" with grey ", info.padding) : "",
                info.resize == "crop" ? concat(" to the middle ", 100 * info.crop_share, '%') : "",
                info.interpolation == "bilinear" ? "" : ", " + info.interpolation, ", ", info.channels, ", mean ",
                join(info.mean, ","), ", std ", join(info.deviation, ","),
                origin(info.preprocessing_source, "your flags, where you gave them", "usual for " + info.layout));
}

std::string describe_device(const ModelArguments& arguments, const ModelInfo& info) {
  const std::string asked = lower_case(trim(arguments.given_value("device").value_or("")));
  std::string reason = info.device_reason;
  if (reason.empty()) reason = asked.empty() || asked == "auto" ? "the first GPU" : "as --device asks";
  return concat(info.model_device, info.device == info.model_device ? "" : ", with preprocessing on " + info.device,
                " (", in_command_words(reason), ')');
}

std::string threshold_origin(const ModelArguments& arguments, const ModelInfo& info) {
  if (arguments.given_value("threshold")) return " (from --threshold)";
  return info.default_threshold ? " (from the file)" : " (the default for " + info.layout + ')';
}

std::string describe_plan(const ModelInfo& info) {
  if (info.format == "aotinductor") return "Nothing, since a package is already compiled";
  if (info.planned <= 0) return "Nothing: LibTorch runs the model. GST_DEBUG=torchmodel:4 says why";
  return concat(static_cast<int>(100 * info.planned), "% of its operators run on gst-torch's own kernels",
                info.planned < 1 ? ", and the rest in LibTorch" : "");
}

}  // namespace

std::string model_as_text(const ModelArguments& arguments, const Model& model) {
  const ModelInfo& info = model.info();
  const bool is_exported = !model.exported_from().empty();
  std::string text = report_row("Model", arguments.source + (is_exported ? ", " + model.exported_from() : ""));
  if (is_exported) text += report_row("Exported to", model.file());
  text += report_row("Format", describe_format(model));
  if (const auto& files = info.side_files; !files.empty()) {
    text += report_row("Side files",
                       files[0].string() + (files.size() > 1 ? concat(" and ", files.size() - 1, " more") : ""));
  }
  if (!model.decoder().empty()) text += report_row("Decoder", model.decoder());
  text += report_row("Task", describe_task(info));
  if (!model.is_classifier())
    text += report_row("Layout", info.layout + origin(info.layout_source, "--layout", "its outputs look like that"));
  text += class_rows(info);
  text += report_row("Input", concat(info.width, 'x', info.height,
                                     origin(info.size_source, "--input-size", "set --input-size if it is wrong")));
  text += report_row("Preprocessing", describe_preprocessing(info));
  if (!model.is_classifier())
    text += report_row("Threshold", concat(model.threshold(), threshold_origin(arguments, info)));
  text += report_row("Device", describe_device(arguments, info));
  text += report_row("Precision", info.precision);
  text += report_row("Planned", describe_plan(info));
  return text + report_row("Load time", with_decimals(model.load_time().count(), 2) + " s");
}

std::string speed_as_text(const Model& model, const Speed& speed) {
  const ModelInfo& info = model.info();
  const std::string rate = with_decimals(speed.frames_per_second, speed.frames_per_second < 100 ? 1 : 0);
  return report_row("Latency", with_decimals(speed.latency_ms, 1) + " ms for one frame") +
         report_row("Throughput", concat(rate, " frames a second, in batches of ", info.batch_size,
                                         info.cuda_graph ? " as CUDA graphs" : "", ", without decoding"));
}

}  // namespace gsttorch::app
