#include "engine/tasks/detect/decoders.hpp"

#include <algorithm>
#include <any>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/tasks/detect/gather_extras.hpp"
#include "engine/tasks/detect/placing.hpp"

#if GSTTORCH_CUDA
#include "engine/tasks/detect/gpu_extras.hpp"
#include "engine/tasks/detect/gpu_select.hpp"
#endif

namespace gsttorch {
namespace {

const DetectConfig& config_of(const BatchSlot& slot) {
  return static_cast<const DetectConfig&>(*slot.config);
}

void store(SelectedBoxes selected, BatchSlot& slot) {
  slot.not_a_number = selected.not_a_number;
  slot.decoded = std::move(selected);
}

bool fills_a_class(const std::vector<Candidate>& boxes, int most_per_class) {
  if (most_per_class == 0 || std::ssize(boxes) < most_per_class) return false;
  std::map<int, int> counts;
  return std::ranges::any_of(boxes, [&](const Candidate& box) { return ++counts[box.class_id] == most_per_class; });
}

class CpuBoxDecoder final : public Decoder<Space::host> {
 public:
  explicit CpuBoxDecoder(const OutputMapping& mapping) : mapping_(mapping) {}

  void decode(const Outputs<Space::host>& outputs, BatchSlots slots) override {
    const DetectionTables<Space::host> tables = mapping_.bind(outputs);
    for (int i = 0; i < std::ssize(slots); ++i) {
      const DetectConfig& config = config_of(*slots[i]);
      SelectedBoxes selected = select_on_cpu(tables, i, config.filter);
      if (mapping_.extras.format.has_any())
        gather_extras_on_cpu(mapping_.bind_extras(outputs), i, config.reported, selected);
      store(std::move(selected), *slots[i]);
    }
  }

 private:
  OutputMapping mapping_;
};

#if GSTTORCH_CUDA
class GpuBoxDecoder final : public Decoder<Space::device> {
 public:
  GpuBoxDecoder(const OutputMapping& mapping, int max_batch, StreamHandle stream)
      : mapping_(mapping), selector_(mapping.format, max_batch, stream) {
    if (mapping.extras.format.has_any()) extras_.emplace(mapping.extras.format, max_batch, stream);
  }

  void decode(const Outputs<Space::device>& outputs, BatchSlots slots) override {
    std::vector<int> reported(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      selector_.set_filter(i, config_of(*slots[i]).filter);
      reported[i] = config_of(*slots[i]).reported;
    }
    selector_.start(mapping_.bind(outputs), slots.size());
    if (extras_) extras_->start(mapping_.bind_extras(outputs), selector_.survivors(), reported);
    std::vector<SelectedBoxes> selected = selector_.finish(slots.size());
    if (extras_) extras_->finish(selected);
    for (std::size_t i = 0; i < slots.size(); ++i) store(std::move(selected[i]), *slots[i]);
  }

 private:
  OutputMapping mapping_;
  GpuBoxSelector selector_;
  std::optional<GpuExtrasGatherer> extras_;
};
#endif

}  // namespace

void write_objects(const OutputMapping& mapping, BatchSlot& slot) {
  const auto& selected = std::any_cast<const SelectedBoxes&>(slot.decoded);
  const DetectConfig& config = config_of(slot);
  FrameAnalysis& analysis = slot.analysis;
  const bool more_left = std::ssize(selected.boxes) == config.filter.limits.max_detections;
  slot.truncated = more_left || (selected.all_rows_pass && config.model_caps_boxes) ||
                   fills_a_class(selected.boxes, config.most_per_class);
  const int count = static_cast<int>(selected.boxes.size()) - (more_left ? 1 : 0);
  analysis.objects.reserve(std::min(count, config.reported));
  const ObjectPlacer placer(mapping, slot.letterbox);
  const ExtrasFormat& extras = mapping.extras.format;
  std::span<const std::uint32_t> records = selected.records;
  for (int rank = 0; rank < count; ++rank) {
    const Candidate& candidate = selected.boxes[rank];
    const int words = records.empty() ? 0 : extras.record_words(mask_window(extras, candidate.box));
    std::optional<Detection> object = placer.place(candidate, records.first(words));
    records = records.subspan(words);
    if (!object) continue;
    object->label = config.vocabulary->labels[candidate.class_id];
    object->class_id = candidate.class_id;
    object->confidence = candidate.score;
    object->vocabulary = config.vocabulary;
    (rank < config.reported ? analysis.objects : analysis.unreported).push_back(std::move(*object));
  }
}

std::unique_ptr<Decoder<Space::host>> make_cpu_box_decoder(const OutputMapping& mapping) {
  return std::make_unique<CpuBoxDecoder>(mapping);
}

#if GSTTORCH_CUDA
std::unique_ptr<Decoder<Space::device>> make_gpu_box_decoder(const OutputMapping& mapping, int max_batch,
                                                             StreamHandle stream) {
  return std::make_unique<GpuBoxDecoder>(mapping, max_batch, stream);
}
#endif

}  // namespace gsttorch
