// Compares the CPU kernels with the reference back end, in each instruction set that this processor has.
#include <hwy/targets.h>

#include <thread>

#include "engine/backends/cpu/executor.hpp"
#include "engine/backends/cpu/support.hpp"
#include "engine/backends/reference/executor.hpp"
#include "tests/engine/backends/kernel_cases.hpp"
#include "tests/engine/backends/quantization_cases.hpp"

namespace gsttorch::test {
namespace {

using Values = std::vector<float>;

void in_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread(work, i);
}

// All memory starts as NaN, which reveals a value that is read but never written.
Values run(const plan::Plan& plan, const Values& pictures, int threads = 1) {
  const plan::cpu::Executor executor(plan, nullptr);
  plan::cpu::Workspace workspace = executor.make_workspace();
  std::fill_n(workspace.arena.get(), plan.arena_bytes / sizeof(float), NAN);
  workspace.threads.use(threads, in_threads);
  Values output(plan::count_of(plan.outputs[0].shape), NAN);
  executor.run(pictures.data(), std::array{output.data()}, workspace);
  return output;
}

void in_each_instruction_set(const std::function<void()>& test) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

class CpuKernels : public KernelCases {
 protected:
  void compare(Sketch& net, Tensor output, const std::string& what, float tolerance) const override {
    const plan::Plan plan = net.compile(output, plan::cpu_backend());
    const Values expected = run_reference(plan, nullptr, net.pictures)[0].values;
    in_each_instruction_set([&] { expect_near(run(plan, net.pictures), expected, tolerance / 200, what); });
  }
};

TEST_F(CpuKernels, Stems) {
  check_stems();
}

TEST_F(CpuKernels, Convolutions) {
  check_convolutions();
}

TEST_F(CpuKernels, ResidualsDepthwiseLayersAndPools) {
  check_residuals_depthwise_layers_and_pools();
}

TEST_F(CpuKernels, Quantization) {
  for_each_quantization_case(
      [&](Sketch& net, Tensor output, const std::string& what) { compare(net, output, what, 0.0001F); });
}

TEST_F(CpuKernels, ElementwiseAndHeads) {
  check_elementwise_and_heads();
}

TEST_F(CpuKernels, Activations) {
  check_activations();
}

TEST_F(CpuKernels, LinearLayersAndNorms) {
  check_linear_layers_and_norms();
}

TEST_F(CpuKernels, Attention) {
  check_attention();
}

TEST_F(CpuKernels, DeformableAttention) {
  check_deformable_attention();
}

TEST_F(CpuKernels, UnevenPadding) {
  check_uneven_padding();
}

TEST_F(CpuKernels, ResamplingAndShuffles) {
  check_resampling_and_shuffles();
}

TEST_F(CpuKernels, LayersBeyondTheGpusLimits) {
  Sketch net(1, 20, 150);
  net.backend = &plan::cpu_backend();
  expect_matches_reference(net, net.layer(net.input, 24, {16, 16, 0}), "patches");
  const Tensor x = net.layer(net.input, 64, {3, 3});
  for (const Sketch::Kernel kernel : {Sketch::Kernel{9}, {4, 4, 0}, {3, 1, 18, 18}, {.size = 3, .groups = 16}})
    expect_matches_reference(net, net.layer(x, 64, kernel), concat(kernel.size, '/', kernel.stride));
  expect_matches_reference(net, net("relu", {net.convolve(net.layer(x, 600, {}), 16, {})}), "several K blocks");
}

TEST_F(CpuKernels, LayersOfFewerChannelsThanAVector) {
  for (const int channels : {1, 3}) {
    Sketch net(2, 7, 19);
    const Tensor x = net.layer(net.input, channels, {});
    expect_matches_reference(net, net("add", {net.layer(x, channels, {.size = 3, .groups = channels}), x}),
                             concat(channels));
  }
}

TEST_F(CpuKernels, PicturesOfOneRowOrColumn) {
  for (const auto& [height, width] : {std::pair{1, 1}, {1, 70}, {70, 1}}) {
    for (const Sketch::Kernel kernel : {Sketch::Kernel{1}, {3}, {5, 2}, {3, 1, 1, 1, 24}}) {
      Sketch net(2, height, width);
      expect_matches_reference(net, net.layer(net.layer(net.input, 24, {}), 24, kernel),
                               concat(height, 'x', width, " by ", kernel.size));
    }
  }
}

TEST_F(CpuKernels, ALayerMayReadEveryOtherPixel) {
  Sketch net(2, 18, 22);
  Tensor x = net.layer(net.input, 16, {});
  for (const int dimension : {2, 3, 3}) {
    x = net("slice", {x, number(dimension), number(1), number(99), number(2)});
    for (const int size : {1, 3}) expect_matches_reference(net, net.layer(x, 16, {size}), concat("a slice, by ", size));
  }
}

// A stream must get the same results when it runs alone as in a batch, where each picture has one thread.
TEST_F(CpuKernels, AnyNumberOfThreadsGivesTheSameBits) {
  Sketch net(1, 72, 88);
  const plan::Plan plan = net.compile(small_detector(net, 150), plan::cpu_backend());
  const Values alone = run(plan, net.pictures);
  for (const int threads : {2, 5, 16}) EXPECT_TRUE(run(plan, net.pictures, threads) == alone) << threads;
}

// LibTorch's threads may be busy, in which case the calls of a fork come one after another.
TEST_F(CpuKernels, ATeamWorksWithoutItsHelpersAndPassesOnAFailure) {
  const plan::cpu::ThreadPool::Fork in_turn = [](int count, const std::function<void(int)>& work) {
    while (count-- > 0) work(count);
  };
  for (const plan::cpu::ThreadPool::Fork fork : {in_turn, in_threads}) {
    plan::cpu::ThreadPool threads;
    threads.use(3, fork);
    std::vector<int> runs(7);
    const auto steps = [&] {
      for (int step = 0; step < 500; ++step)
        threads.parallel_for(7, 0, [&](int task, float* /*scratch*/) { ++runs[task]; });
      throw std::bad_alloc();
    };
    EXPECT_THROW(threads.with_team(steps), std::bad_alloc);
    EXPECT_EQ(runs, std::vector(7, 500));
  }
}

TEST_F(CpuKernels, TheExponentialHoldsOverItsWholeRange) {
  Sketch net(1, 40, 50);
  for (std::size_t i = 0; i < net.pictures.size(); ++i) net.pictures[i] = -120 + static_cast<float>(i) / 25;
  std::ranges::copy(Values{-1e30F, 1e30F, -INFINITY, INFINITY}, net.pictures.begin());
  for (const char* name : {"exp", "sigmoid"}) {
    const plan::Plan plan = net.compile(net(name, {net.input}), plan::cpu_backend());
    const Values expected = run_reference(plan, nullptr, net.pictures)[0].values;
    in_each_instruction_set([&] {
      const Values found = run(plan, net.pictures);
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (expected[i] > 2e38F && std::isinf(found[i])) continue;
        ASSERT_NEAR(found[i], expected[i], 1e-37 + 1e-5 * expected[i]) << name;
      }
    });
  }
}

TEST_F(CpuKernels, ANanIsNeverLost) {
  Sketch net(1, 16, 16);
  net.pictures[400] = NAN;
  const Tensor x = net.layer(net.input, 8, {});
  Tensors outputs{net.layer(x, 8, {3}), net("relu", {net.convolve(x, 8, {})}), net("softmax", {x, number(3)}),
                  net("max_pool2d", {x, Shape{3}, Shape{1}, Shape{1}, Shape{1}, number(0)})};
  for (const char* name : {"exp", "sigmoid", "relu6", "hardswish", "tanh", "erf", "mish"})
    outputs.push_back(net(name, {x}));
  for (const char* name : {"relu6", "leaky_relu", "hardswish", "sigmoid"})
    outputs.push_back(net(name, {net.convolve(x, 16, {}), 0.1}));
  outputs.push_back(net("maximum", {net.constant({16}), x}));
  for (const Tensor output : outputs) {
    const plan::Plan plan = net.compile(output, plan::cpu_backend());
    const Values expected = run_reference(plan, nullptr, net.pictures)[0].values;
    in_each_instruction_set([&] {
      const Values found = run(plan, net.pictures);
      EXPECT_TRUE(std::ranges::any_of(found, [](float value) { return std::isnan(value); }));
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (!std::isnan(expected[i])) continue;
        ASSERT_TRUE(std::isnan(found[i])) << "output " << output.id << ", value " << i;
      }
    });
  }
}

}  // namespace
}  // namespace gsttorch::test
