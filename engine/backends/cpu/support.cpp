#include "engine/backends/cpu/support.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch::plan {
namespace {

class CpuBackend final : public KernelBackend {
 public:
  std::string_view name() const override { return "cpu"; }

  Support supports(const Graph& graph, const Node& node) const override {
    if (node.as<FallbackSubgraph>() != nullptr || node.as<Fetch>() != nullptr) return {"it is LibTorch's step"};
    if (node.as<FusedElementwise>() != nullptr && node.inputs.size() > kMaxElementwiseInputs)
      return {concat("it has more than ", kMaxElementwiseInputs, " inputs")};
    if (const auto* reduce = node.as<Reduce>()) {
      constexpr int kMaxLength = 64;  // The kernel copies a row for each value to scratch memory.
      if (graph[node.inputs.at(0)].shape.at(reduce->dimension) > kMaxLength)
        return {concat("it reduces more than ", kMaxLength, " values")};
    }
    return is_in_tested_range(node) ? Support{} : Support{"it is outside the range in which the kernels are tested"};
  }

  Type activation_type() const override { return Type::f32; }
  int channel_multiple() const override { return kChannelGroup; }

  // A strided convolution gathers its windows anyway, from any layout.
  bool reads_packed_pictures(const Convolution& layer, const Shape& /*pictures*/) const override {
    return layer.groups == 1 && layer.residual == Residual::none && layer.window.x.stride > 1;
  }

 private:
  // The kernels are written for any rank, window and number of groups. Raise a bound together with a test.
  static bool is_in_tested_range(const Node& node) {
    constexpr std::size_t kRank = 6;
    constexpr int kGroups = 8;
    constexpr int kStride = 2;
    constexpr int kWindow = 7;
    const auto* layer = node.as<Convolution>();
    if (layer == nullptr || layer->is_depthwise()) return node.shape.size() <= kRank;
    const auto& [y, x] = layer->window;
    return layer->groups <= kGroups && y.stride == x.stride && x.stride <= kStride &&
           std::max(y.extent(), x.extent()) <= kWindow;
  }
};

}  // namespace

const KernelBackend& cpu_backend() {
  static const auto* const backend = new CpuBackend;  // Never destroyed: a model may load while the process exits.
  return *backend;
}

}  // namespace gsttorch::plan
