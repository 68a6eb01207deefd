// One level of deformable attention. Each thread sums one vector of channels for one query of one head.
#include "cuda/operators/head_tensor.hpp"
#include "cuda/operators/transformer.hpp"
#include "cuda/portable/grid_sampling.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kDeformableThreads = 128;

struct DeformableArguments {
  HeadTensor maps;
  HeadTensor points;
  HeadTensor weights;
  HeadTensor earlier;
  HeadTensor output;
  FastDivmod vectors;
  FastDivmod heads;
  FastDivmod queries;
  int pictures;
  int height;
  int width;
  int point_count;
  bool aligns_corners;
};

__global__ void __launch_bounds__(kDeformableThreads) deformable_kernel(const __grid_constant__ DeformableArguments p) {
  using Vector = Halves<kChannelGroup>;
  int picture = static_cast<int>(blockIdx.x * kDeformableThreads + threadIdx.x);
  const int channel = p.vectors.divmod(picture) * kChannelGroup;
  const int head = p.heads.divmod(picture);
  const int query = p.queries.divmod(picture);
  wait_for_previous_kernel();
  if (picture >= p.pictures) return;

  Floats<kChannelGroup> sums{};
  const auto add = [&](const HalfBits* from, float weight) {
    const Vector values = Vector::load(from + channel);
#pragma unroll
    for (int i = 0; i < kChannelGroup; ++i) sums[i] = fmaf(values[i], weight, sums[i]);
  };
  if (p.earlier.data != nullptr) add(p.earlier.halves(p.earlier.offset(picture, head, query)), 1);
#pragma unroll 2
  for (int i = 0; i < p.point_count; ++i) {
    const int point = p.points.offset(picture, head, query) + i * p.points.strides[3];
    const GridTaps x = grid_taps(p.points.load(point), p.width, p.aligns_corners);
    const GridTaps y = grid_taps(p.points.load(point + p.points.strides[4]), p.height, p.aligns_corners);
    const float weight = p.weights.load(p.weights.offset(picture, head, query) + i * p.weights.strides[3]);
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      add(p.maps.halves(p.maps.offset(picture, head, y.indices[corner / 2]) +
                        x.indices[corner % 2] * p.maps.strides[3]),
          weight * y.weights[corner / 2] * x.weights[corner % 2]);
    }
  }
  Vector::from_floats(sums.data()).store(p.output.halves(p.output.offset(picture, head, query) + channel));
}

}  // namespace

Launch deformable_attention(const Extents& map_shape, const Extents& weight_shape, bool aligns_corners,
                            std::span<const Strided> inputs, const Strided& output) {
  const auto size = [](std::int64_t extent) { return static_cast<int>(extent); };
  const DeformableArguments p{HeadTensor(inputs[0]), HeadTensor(inputs[1]),
                              HeadTensor(inputs[2]), inputs.size() > 3 ? HeadTensor(inputs[3]) : HeadTensor(),
                              HeadTensor(output),    size(map_shape[4] / kChannelGroup),
                              size(map_shape[1]),    size(weight_shape[2]),
                              size(map_shape[0]),    size(map_shape[2]),
                              size(map_shape[3]),    size(weight_shape[3]),
                              aligns_corners};
  const int threads = p.pictures * p.queries.value() * p.heads.value() * p.vectors.value();
  return make_launch(deformable_kernel, blocks_for(threads, kDeformableThreads), kDeformableThreads, 0, p);
}

}  // namespace gsttorch::cuda
