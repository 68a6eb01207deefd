#include "gst/base/inference/stats.hpp"

#include "engine/core/text.hpp"
#include "gst/base/stream_label.hpp"

namespace gsttorch {

void InferenceStats::set_model(const std::string& file, const ModelLease& lease) {
  const Model& model = lease.shared->model();
  const Network& network = *model.network;
  const std::scoped_lock lock(mutex_);
  model_ = file;
  decoder_ = model.decoder;
  device_ = lease.shared->device().name();
  model_device_ = network.device().name();
  device_reason_ = lease.device_reason;
  precision_ = name_of(network.precision());
  layout_ = model.task->info().layout;
  input_size_ = to_string(network.input_size());
  batch_size_ = lease.readiness.batch;
  graphs_ = lease.readiness.graphs;
  coverage_ = network.coverage();
}

std::string InferenceStats::summary() const {
  const std::scoped_lock lock(mutex_);
  return concat("Running a ", input_size_, ' ', layout_, " model",
                decoder_.empty() ? "" : concat(" with the decoder \"", decoder_, '"'), " on ", model_device_,
                device_reason_.empty() ? "" : concat(" (", device_reason_, ')'), " at ", precision_,
                coverage_.planned > 0 ? concat(", ", static_cast<int>(100 * coverage_.share()), "% planned") : "",
                batch_size_ > 1 ? concat(", in batches of up to ", batch_size_) : "",
                graphs_ ? ", as CUDA graphs." : ".");
}

GstStructure* InferenceStats::to_structure(GstElement* element) const {
  const TextPtr stream = StreamLabel::of(element);
  const std::string name = concat(GST_OBJECT_NAME(gst_element_get_factory(element)), "-stats");
  const FrameStats::Summary frames = frames_.summary();
  const std::scoped_lock lock(mutex_);
  // clang-format off
  return gst_structure_new(name.c_str(),
      "stream", G_TYPE_STRING, stream.get(),
      "model", G_TYPE_STRING, model_.c_str(),
      "decoder", G_TYPE_STRING, decoder_.c_str(),
      "device", G_TYPE_STRING, device_.c_str(),
      "model-device", G_TYPE_STRING, model_device_.c_str(),
      "device-reason", G_TYPE_STRING, device_reason_.c_str(),
      "precision", G_TYPE_STRING, precision_.c_str(),
      "layout", G_TYPE_STRING, layout_.c_str(),
      "input-size", G_TYPE_STRING, input_size_.c_str(),
      "batch-size", G_TYPE_INT, batch_size_,
      "cuda-graph", G_TYPE_BOOLEAN, graphs_ ? TRUE : FALSE,
      "planned", G_TYPE_DOUBLE, coverage_.share(),
      "frames", G_TYPE_UINT64, frames.inferred + frames.skipped,
      "inferred", G_TYPE_UINT64, frames.inferred,
      "skipped", G_TYPE_UINT64, frames.skipped,
      "overloaded", G_TYPE_UINT64, frames.overloaded,
      "partial", G_TYPE_UINT64, frames.partial,
      "frame-rate", G_TYPE_DOUBLE, frames.frame_rate,
      "inference-rate", G_TYPE_DOUBLE, frames.inference_rate,
      "mean-batch", G_TYPE_DOUBLE, frames.mean_batch,
      "latency-p50-ms", G_TYPE_DOUBLE, frames.median_ms,
      "latency-p95-ms", G_TYPE_DOUBLE, frames.p95_ms,
      "latency-p99-ms", G_TYPE_DOUBLE, frames.p99_ms,
      "intake-ms", G_TYPE_DOUBLE, frames.mean_stage_ms[0],
      "queue-ms", G_TYPE_DOUBLE, frames.mean_stage_ms[1],
      "batch-ms", G_TYPE_DOUBLE, frames.mean_stage_ms[2],
      "output-ms", G_TYPE_DOUBLE, frames.mean_stage_ms[3],
      nullptr);
  // clang-format on
}

}  // namespace gsttorch
