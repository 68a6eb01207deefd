#include "engine/model/batch_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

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
  // In a model that sorts its rows, rounding also changes their order.
  const Values ranked = sorted(alone);
  return distance(sorted(together), ranked) < distance(ranked, sorted(other)) / 2;
}

}  // namespace

bool is_right_in_batches_of(const Model& model, int batch) {
  const Network& network = *model.network;
  const int exported_batch = network.info().batch.exported;
  if (batch == 1 || network.runs_images_singly()) return true;
  if (network.is_compiled()) return batch <= exported_batch;
  try {
    const std::array alone{network.run_samples(0, 1)[0], network.run_samples(1, 1)[0]};
    const bool proves_nothing = model.task->is_padding(alone[0]) && model.task->is_padding(alone[1]);
    if (proves_nothing && batch > exported_batch) return false;
    for (const int first : {0, 1}) {
      const BatchEnds ends = network.run_samples(first, batch);
      for (std::size_t i = 0; i < network.info().outputs.size(); ++i) {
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
