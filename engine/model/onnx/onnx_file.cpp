#include "engine/model/onnx/onnx_file.hpp"

#include <utility>

#include "engine/model/onnx/mask_pasting.hpp"
#include "engine/model/onnx/metadata.hpp"
#include "engine/model/onnx/reader.hpp"
#include "engine/model/onnx/walk.hpp"

namespace gsttorch {
namespace {

class OnnxFile final : public NetworkFile {
 public:
  explicit OnnxFile(onnx::Model model) : metadata_(onnx::metadata_of(model)), graph_(std::move(model.graph)) {
    metadata_.side_files = std::move(model.side_files);
  }

  const std::vector<Port>& inputs() const override { return graph_.inputs; }
  const std::vector<Port>& outputs() const override { return graph_.outputs; }
  const ArchiveMetadata& metadata() const override { return metadata_; }

  tracing::Values trace(std::span<const tracing::Value> inputs) const override { return onnx::walk(graph_, inputs); }

 private:
  ArchiveMetadata metadata_;
  onnx::Graph graph_;
};

}  // namespace

std::shared_ptr<const NetworkFile> open_onnx_file(const std::filesystem::path& path) {
  onnx::Model model = onnx::read_model(path);
  onnx::skip_mask_pasting(model.graph);
  if (const std::set<std::string> missing = onnx::missing_operators(model.graph); !missing.empty()) {
    throw Error(
        Error::Kind::bad_file,
        concat("The model ", path, " needs ", missing.size() == 1 ? "an operator" : "operators",
               " that gst-torch lacks: ", join(missing, ", "),
               ". Export it with ONNX's standard operators, and without a runtime's plugins or optimizations."));
  }
  return std::make_shared<OnnxFile>(std::move(model));
}

}  // namespace gsttorch
