// A task gives meaning to a network's outputs. The loader, the scheduler and the devices know only this interface.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/output_kind.hpp"
#include "engine/core/tensor.hpp"
#include "engine/inference/job.hpp"
#include "engine/labels/class_choice.hpp"
#include "engine/model/description.hpp"

namespace gsttorch {

class Program;
struct NamedOutput;
namespace tracing {
class Value;
}

// One stream's options, in the form that its task's decoders read. A task derives from this to add its own fields.
struct TaskConfig {
  virtual ~TaskConfig() = default;

  std::shared_ptr<const Vocabulary> vocabulary;
};

// Turns a batch's outputs into results. Each worker has a decoder of its own.
template <Space S>
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Writes what image i shows to slots[i]->analysis or slots[i]->decoded, or sets the slot's not_a_number. A GPU
  // decoder waits for its CUDA stream before it returns, and allocates GPU memory only when it is made.
  virtual void decode(const Outputs<S>& outputs, BatchSlots slots) = 0;
};

struct TaskInfo {
  std::string layout;               // The model's family, as the layout property names it.
  Preprocessing preprocessing;      // The family's default, which the file and the user can override.
  int outputs = 1;                  // The task reads this many outputs, from the first. The rest are not computed.
  std::vector<std::string> labels;  // One for each class.
  bool counts_classes = true;       // False if the model gives class ids, and nothing says how many there are.
  std::vector<std::string> warnings;
  std::optional<float> default_threshold;  // The file's own, if it states one.
  std::string task = "detect";             // As users know it, such as "segment" or "classify".
  OutputKind output = OutputKind::objects;
  int keypoints = 0;  // For each object.
};

// A task that has been matched to one model's outputs. Thread-safe.
class Task {
 public:
  virtual ~Task() = default;

  virtual const TaskInfo& info() const = 0;

  // `options` holds the task's own options type, or nothing for its defaults. `labels` are the stream's names for the
  // classes. Throws Error.
  virtual std::shared_ptr<const TaskConfig> configure(const std::any& options,
                                                      const std::vector<std::string>& labels) const = 0;

  // The task must outlive its decoders.
  virtual std::unique_ptr<Decoder<Space::host>> make_cpu_decoder() const = 0;
  // A task without kernels returns null. Its outputs are then downloaded for the CPU decoder.
  virtual std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(int max_batch, StreamHandle stream) const;
  // Turns slot.decoded into slot.analysis, on the thread that collects the result. Work that grows with the number of
  // objects belongs here, since a decoder holds up its worker's next batch.
  virtual void finish(BatchSlot& /*slot*/) const {}

  // How far one image's outputs are from those expected, on the scale of tensor_difference(). The default is the worst
  // tensor_difference() among the outputs that the task reads.
  virtual double difference(const std::vector<PlainTensor>& found, const std::vector<PlainTensor>& expected) const;

  // Whether these outputs are mere padding, which cannot be told from a batch slot that the model never filled.
  virtual bool is_padding(const std::vector<PlainTensor>& /*outputs*/) const { return false; }

  // What not_a_number means for this task. It completes the sentence "The model gives ...".
  virtual std::string invalid_values() const { return "NaN or infinity"; }
};

// What is known of a model before it runs.
struct TaskRequest {
  const Description& description;
  std::string_view layout;  // Overrides the file's layout, unless it is empty.
  // Null unless the outputs are those of a user's decoder. Its description of them then replaces the model's.
  const Description* decoder = nullptr;
  std::string_view decoder_path;
  std::span<const std::string> input_names;  // Empty unless the file is ONNX or a torch.export archive.
  OutputKind output = OutputKind::objects;   // What the element wants.
};

// What the loader must know before the first run.
struct InputHints {
  Preprocessing preprocessing;
  bool loops_over_images = false;  // The model is a script that takes any batch size, and cannot be planned.
  std::optional<Size> size;        // For a model that takes any, if the usual size does not suit its family.
};

// The model's first run, on sample image 0.
struct ProbeRun {
  const Program& program;
  Size input;
  const std::vector<PlainTensor>& outputs;  // As the task will get them: those of three dimensions first.
  const std::vector<NamedOutput>& in_file_order;
};

// Tensor code that the loader appends to a model's graph, so that the task can read its outputs.
struct Head {
  // Takes the outputs for one picture, in the file's order. It is traced once, and then made to take any batch.
  std::function<std::vector<tracing::Value>(std::span<const tracing::Value> outputs)> function;
  Preprocessing preprocessing;  // That of the model's family.
  // Takes the place of TaskType::match, for the model with the head.
  std::function<std::shared_ptr<const Task>(const TaskRequest& request, const ProbeRun& run)> match;
};

// A kind of task, as the registry lists it. All functions but the first throw Error if the model does not suit it.
struct TaskType {
  std::string_view name;
  bool (*claims)(const TaskRequest& request);
  InputHints (*input_hints)(const TaskRequest& request);
  std::shared_ptr<const Task> (*match)(const TaskRequest& request, const ProbeRun& run);
  // It is asked before `match`, and gives nothing for outputs that need no head. It may be null.
  std::optional<Head> (*find_head)(const TaskRequest& request, const ProbeRun& run) = nullptr;
};

}  // namespace gsttorch
