#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "apps/inspect/report.hpp"
#include "apps/model/refusal.hpp"

namespace gsttorch::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

// This hides the noise of a float that has become a double.
double four_decimals(double value) {
  return std::round(value * 1e4) / 1e4;
}

std::vector<double> four_decimals(std::vector<double> values) {
  for (double& value : values) value = four_decimals(value);
  return values;
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

std::string json_line(const Json& report) {
  return report.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string model_as_json(const ModelArguments& arguments, const Model& model, const std::optional<Speed>& speed) {
  const ModelInfo& info = model.info();
  const bool has_classes = !model.gives_embeddings() && (info.counts_classes || info.labels_source != "none");
  return json_line({
      {"version", kReportVersion},
      {"runs", true},
      {"model", arguments.source},
      {"file", model.file().string()},
      {"exported", !model.exported_from().empty()},
      {"format", info.format},
      {"decoder", text_or_null(model.decoder())},
      {"exporter", text_or_null(info.exporter)},
      {"task", info.task},
      {"element", model.is_classifier() ? "torchclassify" : "torchdetect"},
      {"layout", info.layout},
      {"classes", has_classes ? Json(info.labels) : Json()},
      {"keypoints", info.keypoints},
      {"attributes", info.attributes},
      {"embedding_size", model.gives_embeddings() ? Json(info.embedding_size) : Json()},
      {"input",
       {{"width", info.width},
        {"height", info.height},
        {"resize", info.resize},
        {"crop_share", four_decimals(info.crop_share)},
        {"interpolation", info.interpolation},
        {"channels", info.channels},
        {"mean", four_decimals(info.mean)},
        {"std", four_decimals(info.deviation)},
        {"pad", four_decimals(info.padding)}}},
      {"sources",
       {{"layout", info.layout_source},
        {"classes", info.labels_source},
        {"size", info.size_source},
        {"preprocessing", info.preprocessing_source}}},
      {"threshold", model.is_classifier() ? Json() : Json(four_decimals(model.threshold()))},
      {"device", info.device},
      {"model_device", info.model_device},
      {"device_reason", text_or_null(info.device_reason)},
      {"precision", info.precision},
      {"batch_size", info.batch_size},
      {"cuda_graph", info.cuda_graph},
      {"planned", four_decimals(info.planned)},
      {"load_seconds", four_decimals(model.load_time().count())},
      {"latency_ms", speed ? Json(four_decimals(speed->latency_ms)) : Json()},
      {"frames_per_second", speed ? Json(four_decimals(speed->frames_per_second)) : Json()},
      {"warnings", model.warnings()},
  });
}

std::string failure_as_json(const Error& error) {
  const auto* refusal = dynamic_cast<const RefusedModel*>(&error);
  return json_line({{"version", kReportVersion},
                    {"runs", false},
                    {"kind", refusal == nullptr ? Json() : Json(refusal->what_it_is())},
                    {"error", error.what()}});
}

}  // namespace gsttorch::app
