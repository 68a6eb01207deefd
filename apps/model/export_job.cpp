#include "apps/model/export_job.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "apps/common/hash.hpp"
#include "apps/common/installation.hpp"
#include "engine/core/text.hpp"
#include "engine/core/view.hpp"

namespace gsttorch::app {
namespace {

namespace fs = std::filesystem;

// In lower case. Nothing if the user left the property to the model.
std::optional<std::string> chosen_value(const ModelArguments& arguments, const char* property) {
  const std::string value = lower_case(trim(arguments.given_value(property).value_or("")));
  return value.empty() || value == "auto" ? std::nullopt : std::optional(value);
}

ExportJob new_job(std::string name, std::string description, RefusedModel without_trust,
                  const ModelArguments& arguments) {
  ExportJob job{.name = name,
                .description = std::move(description),
                .source = std::move(name),
                .is_trusted = arguments.trust,
                .without_trust = std::move(without_trust)};
  if (const std::optional<std::string> size = chosen_value(arguments, "input-size")) {
    job.options.push_back("--size=" + to_string(parse_input_size(*size)));
  }
  for (const std::string& list : arguments.prompts) {
    // The exporter reads the list. Spaces around its commas are removed here too, so that they cause no second export.
    std::vector<std::string> prompts = split(list, ',');
    for (std::string& prompt : prompts) prompt = std::string(trim(prompt));
    job.options.push_back("--prompts=" + join(prompts, ","));
  }
  return job;
}

ExportJob hugging_face_job(const std::string& name, const char* description, const ModelArguments& arguments) {
  const std::string subject = concat(fs::path(name), " has its weights only as a pickle, or needs code of its own");
  ExportJob job = new_job(name, description, refusal_to_unpickle("hugging-face", subject), arguments);
  job.suffix.clear();
  return job;
}

template <class Iterator>
std::vector<fs::path> sorted_files(const fs::path& folder, const std::vector<std::string>& suffixes) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : Iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored) && std::ranges::count(suffixes, entry.path().extension().string()) > 0) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

const char* pickle_description(FileKind kind) {
  if (kind == FileKind::ultralytics_checkpoint) return "an Ultralytics checkpoint";
  return kind == FileKind::yolov5_checkpoint ? "a YOLOv5 checkpoint" : nullptr;
}

}  // namespace

ExportJob job_for_name(const ModelSource& source, const ModelArguments& arguments) {
  if (source.kind == ModelSource::Kind::hub) {
    ExportJob job = hugging_face_job(source.name, "a Hugging Face model", arguments);
    job.is_remote = true;
    if (arguments.source != source.name) job.scheme = "hf:";
    return job;
  }
  const std::string subject = arguments.weights.empty() ? concat("The weights of ", source.name, " come as a pickle")
                                                        : concat(fs::path(arguments.weights), " is a pickle");
  const bool is_timm = source.name.starts_with("timm:");
  ExportJob job = new_job(source.name, is_timm ? "a timm model" : "a torchvision model",
                          refusal_to_unpickle(is_timm ? "timm" : "torchvision", subject), arguments);
  job.is_pickle = true;
  job.is_remote = arguments.weights.empty();
  // A script uses torchvision's own NMS and RoIAlign, where an archive does that work with fixed shapes.
  if (mentions(source.name, "rcnn")) job.suffix = ".torchscript";
  if (!job.is_remote) job.weights = job.files.emplace_back(fs::absolute(arguments.weights));
  return job;
}

std::optional<ExportJob> job_for_path(const fs::path& path, FileKind kind, const ModelArguments& arguments) {
  std::error_code ignored;
  if (kind == FileKind::folder && fs::exists(path / "config.json", ignored)) {
    ExportJob job = hugging_face_job(path, "a Hugging Face folder", arguments);
    job.source = fs::absolute(path);
    job.files = sorted_files<fs::directory_iterator>(path, {".json", ".safetensors", ".bin", ".txt"});
    for (const char* onnx : {"onnx/model.onnx", "model.onnx"}) {
      if (fs::is_regular_file(path / onnx, ignored)) job.files.push_back(path / onnx);
    }
    return job;
  }
  const char* description = pickle_description(kind);
  if (description == nullptr) return std::nullopt;
  const std::string subject = concat(path, " is ", description, ", which has to be unpickled");
  ExportJob job = new_job(path, description, refusal_to_unpickle(name_of(kind), subject), arguments);
  job.source = fs::absolute(path);
  job.files = {path};
  job.is_pickle = true;
  return job;
}

std::string cache_key(const ExportJob& job) {
  Hash hash;
  hash.add_text(GSTTORCH_VERSION);
  const fs::path modules = fs::canonical(exporter_path()).parent_path() / "model_export";
  for (const fs::path& file : sorted_files<fs::recursive_directory_iterator>(modules, {".py"})) hash.add_file(file);
  // A file or folder may be moved or renamed, but the names within a folder have a meaning.
  if (fs::path(job.source).is_relative()) hash.add_text(job.source);
  for (const fs::path& file : job.files) {
    if (!job.is_pickle) hash.add_text(file.filename().string());
    hash.add_file(file);
  }
  for (const std::string& option : job.options) hash.add_text(option);
  return hash.finish();
}

}  // namespace gsttorch::app
