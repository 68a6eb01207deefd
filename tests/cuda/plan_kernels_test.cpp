// Compares the CUDA operator kernels with the reference back end.
#include <cstring>

#include "cuda/runtime.hpp"
#include "engine/backends/cuda/gpu_executor.hpp"
#include "engine/backends/cuda/tuning.hpp"
#include "engine/backends/reference/executor.hpp"
#include "engine/core/half.hpp"
#include "tests/engine/backends/kernel_cases.hpp"
#include "tests/engine/backends/quantization_cases.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

class PlanKernels : public KernelCases {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    scope_.emplace(cuda::primary_context(0));
    stream_ = cuda::lease_stream(0);
  }

  StreamHandle stream() const { return stream_->get(); }

  template <class T>
  cuda::DeviceArray<T> upload(const std::vector<T>& values) const {
    cuda::DeviceArray<T> array(values.size());
    cuda::copy(array.data(), HostPointer<const T>(values.data()), values.size(), stream());
    return array;
  }

  template <class T>
  std::vector<T> download(DevicePointer<const T> data, std::size_t count) const {
    std::vector<T> values(count);
    cuda::copy(HostPointer<T>(values.data()), data, count, stream());
    cuda::Event().drain(stream());
    return values;
  }

  static std::vector<HalfBits> halves(const std::vector<float>& values) {
    std::vector<HalfBits> result(values.size());
    std::ranges::transform(values, result.begin(), plan::to_half);
    return result;
  }

  void compare(Sketch& net, Tensor output, const std::string& what, float tolerance) const override {
    const plan::Plan plan = net.compile(output);
    const auto input = upload(halves(net.pictures));
    const std::vector<std::byte> nan_bytes(plan.arena_bytes, std::byte{0xff});
    const auto arena = upload(nan_bytes);
    plan::GpuWeights weights;
    const plan::GpuExecutor executor(plan, nullptr, {input.data(), arena.data()}, weights, 0, stream());
    cuda::copy(arena.data(), HostPointer<const std::byte>(nan_bytes.data()), nan_bytes.size(), stream());
    executor.run(stream());
    const std::vector<float> expected = run_reference(plan, nullptr, net.pictures)[0].values;
    expect_near(download(executor.outputs()[0], expected.size()), expected, tolerance, what);
  }

 private:
  std::optional<cuda::ContextScope> scope_;
  std::shared_ptr<cuda::Stream> stream_;
};

TEST_F(PlanKernels, Stems) {
  check_stems();
}

TEST_F(PlanKernels, Convolutions) {
  check_convolutions();
}

TEST_F(PlanKernels, ResidualsDepthwiseLayersAndPools) {
  check_residuals_depthwise_layers_and_pools();
}

TEST_F(PlanKernels, Quantization) {
  for_each_quantization_case(
      [&](Sketch& net, Tensor output, const std::string& what) { compare(net, output, what, 0.0001F); });
}

TEST_F(PlanKernels, ElementwiseAndHeads) {
  check_elementwise_and_heads();
}

TEST_F(PlanKernels, Activations) {
  check_activations();
}

TEST_F(PlanKernels, LinearLayersAndNorms) {
  check_linear_layers_and_norms();
}

TEST_F(PlanKernels, Attention) {
  check_attention();
}

TEST_F(PlanKernels, DeformableAttention) {
  check_deformable_attention();
}

TEST_F(PlanKernels, LargeDepthwiseLayers) {
  check_large_depthwise_layers();
}

TEST_F(PlanKernels, UnevenPadding) {
  check_uneven_padding();
}

TEST_F(PlanKernels, ResamplingAndShuffles) {
  check_resampling_and_shuffles();
}

// Autotuning depends on timing, so its choice must not change a result. The output has padding between pixels, which
// must stay untouched. The widest 1x1 layer has more K tiles than pipeline stages, and ends in a partial K tile and a
// partial column tile.
TEST_F(PlanKernels, EveryTilingGivesTheSameBitsBothWays) {
  struct Case {
    int from, to;
    Sketch::Kernel kernel;
  };
  for (const auto& [from, to, kernel] : {Case{16, 16, {3}},
                                         {72, 80, {3}},
                                         {96, 192, {1}},
                                         {280, 216, {1}},
                                         {24, 16, {1}},
                                         {64, 128, {3, 2}},
                                         {128, 384, {1, 2}},
                                         {136, 256, {3, 2}},
                                         {128, 128, {3, 1, 2, 2}},
                                         {128, 192, {2, 2, 0}},
                                         {32, 32, {3, 2}}}) {
    SCOPED_TRACE(concat(from, " to ", to, " by ", kernel.size, '/', kernel.stride));
    Sketch net(9, 80, 83);
    const Tensor x = net.constant({9, from, 80, 83});  // Its values are random, so they also do as NHWC.
    const plan::Node node = net.graph[net.convolve(x, to, kernel).id];
    const auto [height, width, pitch] =
        std::array{static_cast<int>(node.shape[2]), static_cast<int>(node.shape[3]), to + 8};
    const auto input = upload(halves(net.graph[x.id].as<plan::Constant>()->values->values));
    const cuda::DeviceArray<HalfBits> output(std::size_t{9} * height * width * pitch);
    cuda::Layer layer{.input = {input.data(), 9, 80, 83, from, 80 * 83 * from, 83 * from, from},
                      .output = {output.data(), 9, height, width, to, height * width * pitch, width * pitch, pitch},
                      .window = node.as<plan::Convolution>()->window};
    plan::GpuWeights weights;
    weights.attach(*node.as<plan::Convolution>(), false, layer);
    const auto result_of = [&](const auto& tilings) {
      std::vector<HalfBits> first;
      for (std::size_t i = 0; i < 2 * tilings.size(); ++i) {
        layer.backwards = i % 2 != 0;
        const std::optional<cuda::Launch> launch = cuda::dense_convolution(layer, tilings[i / 2]);
        if (!launch) continue;
        cuda::zero(output.data(), output.size(), stream());
        (*launch)(stream(), false);
        const std::vector<HalfBits> found = download<HalfBits>(output.data(), output.size());
        if (first.empty()) first = found;
        EXPECT_EQ(std::memcmp(found.data(), first.data(), 2 * found.size()), 0) << "tiling " << i / 2;
      }
      return first;
    };
    const std::vector<HalfBits> first = result_of(plan::tilings_for(layer));
    ASSERT_FALSE(first.empty());
    for (std::size_t i = to; i < first.size(); i += pitch) ASSERT_EQ(first[i], HalfBits{}) << i;

    // The wide kernel sums a filter's taps in another order, so a value may round the other way.
    const std::vector<HalfBits> wide = result_of(plan::wide_tilings_for(layer));
    const float rounding = kernel.size == 1 ? 0 : 0.001F;
    int wrong = 0;
    for (std::size_t i = 0; i < wide.size(); ++i) {
      if (wide[i] == first[i]) continue;
      const float expected = plan::to_float(first[i]);
      wrong += std::abs(plan::to_float(wide[i]) - expected) <= rounding * (1 + std::abs(expected)) ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0);
  }
}

}  // namespace
}  // namespace gsttorch::test
