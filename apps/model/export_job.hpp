// What the exporter is asked to make of MODEL.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "apps/model/arguments.hpp"
#include "apps/model/refusal.hpp"
#include "apps/model/source.hpp"

namespace gsttorch::app {

struct ExportJob {
  std::string name;         // As the user knows it.
  std::string description;  // As in "an Ultralytics checkpoint".
  std::string source;       // The exporter's SOURCE. A path is absolute.
  std::string scheme;       // It goes before a source that could be taken for a path.
  std::filesystem::path weights;
  std::vector<std::string> options;          // The rest of its options that change the result.
  std::vector<std::filesystem::path> files;  // The local files that the exporter reads.
  std::string suffix = ".pt2";               // Empty if the result may also be ONNX.
  bool is_remote = false;
  bool is_pickle = false;  // Only the exporter can tell this of a Hugging Face model.
  bool is_trusted = false;
  RefusedModel without_trust;  // The error if it must be unpickled, and is not trusted.
};

// For a name on the hub, in torchvision or in timm.
ExportJob job_for_name(const ModelSource& source, const ModelArguments& arguments);
// For a file or folder that torchdetect has refused. Nothing if the exporter cannot read it either.
std::optional<ExportJob> job_for_path(const std::filesystem::path& path, FileKind kind,
                                      const ModelArguments& arguments);

// A hash of all that decides the result: the files' content or the name, the options, and the exporter's own code.
std::string cache_key(const ExportJob& job);

}  // namespace gsttorch::app
