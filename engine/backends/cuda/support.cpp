#include "engine/backends/cuda/support.hpp"

#include <algorithm>

#include "cuda/operators/transformer.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::plan {
namespace {

class CudaBackend final : public KernelBackend {
 public:
  std::string_view name() const override { return "cuda"; }

  Support supports(const Graph& graph, const Node& node) const override {
    if (node.shape.size() > kMaxRank) return {concat("it has more than ", kMaxRank, " dimensions")};
    if (node.as<FallbackSubgraph>() != nullptr || node.as<Fetch>() != nullptr) return {"it is LibTorch's step"};
    if (node.is_fp32 &&
        (node.as<Convolution>() != nullptr || node.as<Pool>() != nullptr || node.as<Attention>() != nullptr))
      return {"it is in fp32, and the kernel takes fp16"};
    if (const auto* layer = node.as<Convolution>()) return supports_convolution(*layer);
    if (node.as<LayerNorm>() != nullptr) return supports_rows(node.shape.back(), cuda::kMaxNormalizedChannels);
    if (node.as<DeformableAttention>() != nullptr) return supports_rows(node.shape.back(), cuda::kMaxHeadChannels);
    if (node.as<Attention>() != nullptr) {
      const Support keys = supports_rows(graph[node.inputs.at(1)].shape.back(), cuda::kMaxHeadChannels);
      return keys ? supports_rows(node.shape.back(), cuda::kMaxHeadChannels) : keys;
    }
    constexpr int kMaxLength = 1024;  // One thread reduces a whole row.
    if (const auto* reduce = node.as<Reduce>()) {
      if (graph[node.inputs.at(0)].shape.at(reduce->dimension) > kMaxLength)
        return {concat("it reduces more than ", kMaxLength, " values")};
    }
    if (const auto* resample = node.as<Resample>()) {
      if (resample->taps() > kMaxLength) return {concat("it adds up more than ", kMaxLength, " values")};
      if (node.shape.size() < 2) return {"it has only one dimension"};
    }
    if (const auto* fused = node.as<FusedElementwise>()) {
      if (fused->steps.size() > kMaxElementwiseSteps || node.inputs.size() > kMaxElementwiseInputs)
        return {"it has more steps or inputs than the kernel's arguments hold"};
    }
    return {};
  }

  Type activation_type() const override { return Type::f16; }
  int channel_multiple() const override { return kChannelGroup; }

  bool reads_packed_pictures(const Convolution& layer, const Shape& pictures) const override {
    const auto& [y, x] = layer.window;
    return pictures.at(3) % kChannelGroup == 0 && layer.groups == 1 && layer.residual == Residual::none &&
           x.stride == 2 && x.dilation == 1 && y.dilation == 1;
  }

 private:
  static Support supports_rows(std::int64_t channels, int most) {
    if (channels % kChannelGroup == 0 && channels <= most) return {};
    return {concat("its ", channels, " channels are not a multiple of ", kChannelGroup, " up to ", most)};
  }

  // The dense kernel holds a tile and its halo in shared memory, and multiplies all groups as if they were one.
  static Support supports_convolution(const Convolution& layer) {
    constexpr int kMaxGroups = 8;
    constexpr int kMaxStride = 2;
    constexpr int kMaxWindow = 7;
    constexpr int kMaxDilatedWindow = 13;  // For 3x3 at stride 1, whose few weights leave room for the halo.
    if (layer.activation == Activation::sigmoid) return {"no epilogue has a sigmoid"};
    if (layer.is_depthwise()) return {};
    const auto& [y, x] = layer.window;
    if (layer.groups > kMaxGroups) return {concat("it has more than ", kMaxGroups, " groups")};
    if (y.stride != x.stride || x.stride > kMaxStride) return {concat("its strides are ", y.stride, " and ", x.stride)};
    const int widest = x.stride == 1 && std::max(y.size, x.size) <= 3 ? kMaxDilatedWindow : kMaxWindow;
    if (std::max(y.extent(), x.extent()) > widest) return {concat("its window is wider than ", widest)};
    return {};
  }
};

}  // namespace

const KernelBackend& cuda_backend() {
  static const auto* const backend = new CudaBackend;  // Never destroyed: a model may load while the process exits.
  return *backend;
}

bool is_stem(const Convolution& layer, const View& input) {
  return is_packed_pictures(input) && cuda_backend().reads_packed_pictures(layer, input.shape);
}

std::vector<bool> backward_steps(const Plan& plan) {
  std::vector<bool> steps;
  std::vector<bool> touched_backwards(plan.buffers.size());  // By the last step that read or wrote each.
  for (const Step& step : plan.steps) {
    const auto* layer = std::get_if<Convolution>(&step.operation);
    const bool can_reverse = layer != nullptr && !layer->is_depthwise() && !is_stem(*layer, step.inputs[0]);
    const bool backwards = can_reverse && !touched_backwards[step.inputs[0].buffer];
    for (const View& input : step.inputs) touched_backwards[input.buffer] = backwards;
    if (!std::holds_alternative<FallbackSubgraph>(step.operation)) touched_backwards[step.output.buffer] = backwards;
    steps.push_back(backwards);
  }
  return steps;
}

}  // namespace gsttorch::plan
