#include "engine/tasks/task.hpp"

#include <algorithm>

#include "engine/model/output_difference.hpp"

namespace gsttorch {

std::unique_ptr<Decoder<Space::device>> Task::make_gpu_decoder(int /*max_batch*/, StreamHandle /*stream*/) const {
  return nullptr;
}

double Task::difference(const std::vector<PlainTensor>& found, const std::vector<PlainTensor>& expected) const {
  double worst = 0;
  for (int i = 0; i < info().outputs; ++i) worst = std::max(worst, tensor_difference(found.at(i), expected.at(i)));
  return worst;
}

}  // namespace gsttorch
