#include "engine/model/batching.hpp"

#include <algorithm>
#include <cmath>

#include "engine/backends/cuda/planned_network.hpp"
#include "engine/device/gpu_fault.hpp"

namespace gsttorch {
namespace {

using Values = std::vector<float>;

double distance(const Values& a, const Values& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(a[i] - b[i], 2);
  return std::sqrt(sum);
}

Values sorted(Values values) {
  std::ranges::sort(values);
  return values;
}

// Kernels differ with the batch size, so results match only to rounding: far less than two pictures differ.
bool agrees(const Values& together, const Values& alone, const Values& other) {
  const double apart = distance(together, alone);
  if (!std::isfinite(apart + distance(alone, other))) return false;
  if (apart <= std::max(distance(alone, other) / 4, 1e-3 * distance(alone, Values(alone.size())))) return true;
  // In a model that ranks its candidates, rounding also reorders rows.
  const Values ranked = sorted(alone);
  return distance(sorted(together), ranked) < distance(ranked, sorted(other)) / 2;
}

bool finds_nothing(const Model& model, const std::vector<PlainTensor>& outputs) {
  const TablePlan& scores = model.head.scores;
  for (int row = 0; row < model.head.rules.candidates; ++row) {
    if (outputs[scores.output].values[scores.offset + row * scores.row_stride] > 0) return false;
  }
  return true;
}

std::array<std::vector<PlainTensor>, 2> try_ends(const Model& model, int picture, int batch) {
#if GSTTORCH_CUDA
  if (model.planned)
    return explaining_faults(model.device.gpu.value_or(0), [&] { return model.planned->try_batch(picture, batch); });
#endif
  return try_batch(*model.program, picture, batch, model.output_shapes);
}

}  // namespace

bool is_right_in_batches_of(const Model& model, int batch) {
  if (batch == 1 || (model.program && runs_pictures_singly(*model.program))) return true;
  if (model.is_compiled) return batch <= model.trusted_batch;
  try {
    const std::array alone{try_ends(model, 0, 1)[0], try_ends(model, 1, 1)[0]};
    // An empty slot looks just like one that was never filled.
    const bool proves_nothing =
        model.head.rules.scoring == Scoring::given && finds_nothing(model, alone[0]) && finds_nothing(model, alone[1]);
    if (proves_nothing && batch > model.trusted_batch) return false;
    for (const int first : {0, 1}) {
      const auto ends = try_ends(model, first, batch);
      for (int i = 0; i < model.head.outputs_used(); ++i) {
        const Values& own = alone[first].at(i).values;
        const Values& other = alone[1 - first].at(i).values;
        if (own.size() != other.size()) return false;
        if (!agrees(ends[0][i].values, own, other) || !agrees(ends[1][i].values, other, own)) return false;
      }
    }
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::device) throw;
    return false;
  } catch (const std::exception&) {
    return false;  // Lowering has met a size that the trace holds fixed.
  }
}

}  // namespace gsttorch
