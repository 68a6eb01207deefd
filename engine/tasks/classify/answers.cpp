#include "engine/tasks/classify/answers.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "engine/model/output_difference.hpp"
#include "engine/tasks/classify/options.hpp"

namespace gsttorch {
namespace {

const ClassifyConfig& classify_config_of(const BatchSlot& slot) {
  return static_cast<const ClassifyConfig&>(*slot.config);
}

float independent_probability(const Readout& readout, float score) {
  return readout.layout.are_logits ? 1 / (1 + std::exp(-score)) : std::clamp(score, 0.0F, 1.0F);
}

float probability_of_peak(const Readout& readout, const RowPeak& peak) {
  return std::clamp(readout.layout.are_logits ? 1 / peak.sum : peak.score, 0.0F, 1.0F);
}

Attribute choice_of_two(const std::string& name, const auto& labels, float probability_of_second) {
  const int id = probability_of_second > 0.5F ? 1 : 0;
  return {name, labels.at(id), std::max(probability_of_second, 1 - probability_of_second), Attribute::Kind::label, id};
}

// Greedy CTC: the best symbol of each step, without repeats and blanks. The confidence is the mean of those that stay.
Attribute text_of_steps(const Readout& readout, std::span<const RowPeak> steps, const ClassifyConfig& config) {
  std::string text;
  float confidences = 0;
  int symbols = 0;
  int before = -1;
  for (const RowPeak& step : steps) {
    const std::string& symbol = config.vocabulary->labels.at(step.best);
    if (std::exchange(before, step.best) == step.best || symbol.empty()) continue;
    text += symbol;
    confidences += probability_of_peak(readout, step);
    ++symbols;
  }
  text = std::string(trim(text));
  return {config.names.front(), text, text.empty() ? 0 : confidences / static_cast<float>(symbols),
          Attribute::Kind::text};
}

class CpuAnswerDecoder final : public Decoder<Space::host> {
 public:
  explicit CpuAnswerDecoder(const Readout& readout) : readout_(readout) {}

  void decode(const Outputs<Space::host>& outputs, BatchSlots slots) override {
    const std::size_t count = readout_.layout.per_image();
    for (std::size_t i = 0; i < slots.size(); ++i)
      write_answer(readout_, {outputs.at(readout_.output).get() + i * count, count}, *slots[i]);
  }

 private:
  Readout readout_;
};

}  // namespace

void write_answer_from_peaks(const Readout& readout, std::span<const RowPeak> peaks, BatchSlot& slot) {
  slot.not_a_number = !std::ranges::all_of(peaks, &RowPeak::is_valid);
  if (slot.not_a_number) return;
  const ClassifyConfig& config = classify_config_of(slot);
  const std::vector<std::string>& labels = config.vocabulary->labels;
  const RowPeak& peak = peaks.front();
  if (readout.kind == OutputKind::text) {
    slot.analysis.attributes = {text_of_steps(readout, peaks, config)};
  } else if (readout.layout.classes == 1) {
    slot.analysis.attributes = {
        choice_of_two(config.names.front(), labels, independent_probability(readout, peak.score))};
  } else {
    const float confidence = config.has_independent_scores ? independent_probability(readout, peak.score)
                                                           : probability_of_peak(readout, peak);
    slot.analysis.attributes = {
        {config.names.front(), labels.at(peak.best), confidence, Attribute::Kind::label, peak.best}};
  }
}

void write_answer(const Readout& readout, std::span<const float> values, BatchSlot& slot) {
  const ClassifyConfig& config = classify_config_of(slot);
  std::vector<Attribute>& attributes = slot.analysis.attributes;
  if (readout.kind == OutputKind::embedding) {
    slot.not_a_number = !all_finite(values);
    attributes = {{.name = config.names.front(),
                   .confidence = 1,
                   .kind = Attribute::Kind::embedding,
                   .embedding = std::make_shared<const std::vector<float>>(values.begin(), values.end())}};
    return;
  }
  std::vector<RowPeak> peaks(readout.layout.rows);
  for (std::size_t row = 0; row < peaks.size(); ++row)
    peaks[row] = peak_of_row(&values[row * readout.layout.row_stride], readout.layout);
  write_answer_from_peaks(readout, peaks, slot);
  if (slot.not_a_number) return;
  attributes.reserve(config.names.size());
  for (std::size_t i = 1; i < config.names.size(); ++i)
    attributes.push_back(
        choice_of_two(config.names[i], kAbsentOrPresent, independent_probability(readout, values[i - 1])));
}

std::unique_ptr<Decoder<Space::host>> make_cpu_answer_decoder(const Readout& readout) {
  return std::make_unique<CpuAnswerDecoder>(readout);
}

}  // namespace gsttorch
