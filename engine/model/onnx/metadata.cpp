#include "engine/model/onnx/metadata.hpp"

#include <nlohmann/json.hpp>

#include "engine/model/onnx/python_literal.hpp"

namespace gsttorch::onnx {

ArchiveMetadata metadata_of(const Model& model) {
  using Json = nlohmann::json;
  const auto& keys = model.metadata;
  if (const auto ours = keys.find("gst-torch.json"); ours != keys.end()) return {ours->second};
  if (const auto alphabet = keys.find("character"); alphabet != keys.end())
    return {.config_txt = Json{{"character", alphabet->second}}.dump(-1, ' ', false, Json::error_handler_t::replace)};
  // Ultralytics and YOLOv5 write each value with Python's str().
  if (!keys.contains("names") || !keys.contains("stride")) return {};
  Json config = Json::object();
  for (const auto& [key, text] : keys) {
    config[key] = Json::parse(python_literal_as_json(text), nullptr, false);
    if (config[key].is_discarded()) config[key] = text;
  }
  if (!config["names"].is_structured()) throw damaged_metadata_error("its class names are neither a list nor a dict");
  // YOLOv5 leaves the input's shape to the graph.
  if (!config.contains("imgsz")) config["shape"] = nullptr;
  return {.config_txt = config.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace gsttorch::onnx
