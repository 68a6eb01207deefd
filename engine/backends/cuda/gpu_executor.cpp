#include "engine/backends/cuda/gpu_executor.hpp"

#include <limits>

#include "cuda/operators/quantization.hpp"
#include "cuda/operators/strided.hpp"
#include "cuda/operators/transformer.hpp"
#include "engine/backends/cuda/support.hpp"
#include "engine/backends/cuda/tuning.hpp"
#include "engine/compiler/quantization.hpp"
#include "engine/core/error.hpp"

namespace gsttorch::plan {
namespace {

// Turns a step into a launch.
struct Binder {
  const Plan& plan;
  FallbackRunner* fallbacks;
  const GpuMemory& memory;
  GpuWeights& weights;
  int gpu;
  StreamHandle stream;
  bool backwards = false;

  void* address(const View& view) const {
    // Kernels count in 32 bits, and padded tiles count somewhat further than a tensor reaches.
    if (std::max(view.reach(), count_of(view.shape)) > std::numeric_limits<int>::max() / 2) {
      throw Error(Error::Kind::inference, "One of the model's tensors has over a billion values at that size.");
    }
    const Buffer& buffer = plan.buffers[view.buffer];
    void* start =
        view.buffer == kInputBuffer ? memory.input.get() : static_cast<void*>(memory.arena.get() + buffer.offset);
    if (buffer.constant) start = weights.plain(buffer.constant).get();
    return static_cast<std::byte*>(start) + view.offset * bytes_of(view.type);
  }

  cuda::Strided strided(const View& view) const {
    return {DevicePointer<void>(address(view)), view.type == Type::f16, view.strides};
  }

  std::vector<cuda::Strided> strided_inputs(const Step& step) const {
    std::vector<cuda::Strided> inputs;
    inputs.reserve(step.inputs.size());
    for (const View& input : step.inputs) inputs.push_back(strided(input));
    return inputs;
  }

  cuda::Images images(const View& view) const {
    const auto size = [&](int i) { return static_cast<int>(view.shape[i]); };
    const auto stride = [&](int i) { return static_cast<int>(view.strides[i]); };
    return {DevicePointer<HalfBits>(static_cast<HalfBits*>(address(view))),
            size(0),
            size(2),
            size(3),
            size(1),
            stride(0),
            stride(2),
            stride(3)};
  }

  cuda::Launch bind(const Step& step, const Convolution& convolution) const {
    cuda::Layer layer{.input = images(step.inputs[0]),
                      .output = images(step.output),
                      .window = convolution.window,
                      .activation = convolution.activation,
                      .residual = convolution.residual,
                      .backwards = backwards,
                      .slope = convolution.slope};
    if (layer.residual != Residual::none) layer.addend = images(step.inputs[1]);
    const bool stem = is_stem(convolution, step.inputs[0]);
    weights.attach(convolution, stem, layer);
    if (stem) return cuda::stem_convolution(layer);
    return convolution.is_depthwise() ? cuda::depthwise_convolution(layer) : fastest_convolution(layer, gpu, stream);
  }

  cuda::Launch bind(const Step& step, const Pool& pool) const {
    return cuda::pooling({.input = images(step.inputs[0]), .output = images(step.output), .window = pool.window},
                         pool.average);
  }

  cuda::Launch bind(const Step& step, const FusedElementwise& fused) const {
    return cuda::elementwise(step.output.shape, strided_inputs(step), fused.steps, strided(step.output));
  }

  cuda::Launch bind(const Step& step, const LayerNorm& norm) const {
    return cuda::layer_norm(images(step.inputs[0]), weights.plain(norm.scale), weights.plain(norm.shift), norm.epsilon,
                            images(step.output));
  }

  cuda::Launch bind(const Step& step, const Attention& attention) const {
    return cuda::attention(step.inputs[1].shape, step.output.shape, attention.scale, strided_inputs(step),
                           strided(step.output));
  }

  cuda::Launch bind(const Step& step, const DeformableAttention& attention) const {
    return cuda::deformable_attention(step.inputs[0].shape, step.inputs[2].shape, attention.aligns_corners,
                                      strided_inputs(step), strided(step.output));
  }

  cuda::Launch bind(const Step& step, const Reduce& reduce) const {
    return cuda::reduce(step.inputs[0].shape, reduce.dimension, reduce.softmax,
                        reduce.weights ? weights.plain(reduce.weights) : DevicePointer<float>(),
                        strided(step.inputs[0]), strided(step.output));
  }

  cuda::Launch bind(const Step& step, const Resample& resample) const {
    const cuda::Resampling resampling{resample.dimension, resample.taps(), weights.plain(resample.sources),
                                      weights.plain(resample.weights), resample.fill};
    return cuda::resample(step.output.shape, resampling, strided(step.inputs[0]), strided(step.output));
  }

  cuda::QuantizedPictures pictures(const View& from, const View& to) const {
    return {strided(from), strided(to), static_cast<int>(to.shape[0]), paired_axes(from, to, 1)};
  }

  cuda::Ranges ranges(const View& view) const {
    return {DevicePointer<float>(static_cast<float*>(address(view))), static_cast<int>(view.shape[1])};
  }

  cuda::Launch bind(const Step& step, const Range& /*range*/) const {
    return cuda::find_ranges(pictures(step.inputs[0], step.inputs[0]), ranges(step.output));
  }

  cuda::Launch bind(const Step& step, const Quantize& quantize) const {
    return cuda::quantize(pictures(step.inputs[0], step.output), quantize.levels, quantize.table,
                          step.inputs.size() > 1 ? ranges(step.inputs[1]) : cuda::Ranges());
  }

  cuda::Launch bind(const Step& step, const FallbackSubgraph& subgraph) const {
    std::vector<Bound> inputs;
    inputs.reserve(step.inputs.size());
    for (const View& input : step.inputs) inputs.push_back({address(input), input});
    return [runs = fallbacks, subgraph, inputs](StreamHandle /*stream*/, bool /*overlaps*/) {
      runs->run(subgraph.index, inputs);
    };
  }

  cuda::Launch bind(const Step& step, const Fetch& fetch) const {
    return [runs = fallbacks, fetch, into = Bound{address(step.output), step.output}](
               StreamHandle /*stream*/, bool /*overlaps*/) { runs->fetch(fetch, into); };
  }

  template <class Other>
  cuda::Launch bind(const Step& /*step*/, const Other& /*other*/) const {
    throw std::logic_error("A plan has a step that does no work");
  }
};

}  // namespace

GpuExecutor::GpuExecutor(const Plan& plan, std::shared_ptr<FallbackRunner> fallbacks, const GpuMemory& memory,
                         GpuWeights& weights, int gpu, StreamHandle stream)
    : fallbacks_(std::move(fallbacks)) {
  Binder binder{plan, fallbacks_.get(), memory, weights, gpu, stream};
  const std::vector<bool> backwards = backward_steps(plan);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    binder.backwards = backwards[i];
    launches_.push_back(
        std::visit([&](const auto& operation) { return binder.bind(step, operation); }, step.operation));
    is_kernel_.push_back(!std::holds_alternative<FallbackSubgraph>(step.operation) &&
                         !std::holds_alternative<Fetch>(step.operation));
  }
  for (const View& output : plan.outputs) outputs_.emplace_back(static_cast<const float*>(binder.address(output)));
}

void GpuExecutor::run(StreamHandle stream) const {
  for (std::size_t i = 0; i < launches_.size(); ++i) launches_[i](stream, i > 0 && is_kernel_[i - 1]);
  if (fallbacks_) fallbacks_->release();
}

}  // namespace gsttorch::plan
