// What the tests of loaded models share: the devices to run on, and short ways to use a stream.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/inference/stream.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {

enum class Where : std::uint8_t { cpu, gpu, model_on_cpu };

class OnEachDevice : public testing::TestWithParam<Where> {
 public:
  static auto all() { return testing::Values(Where::cpu, Where::gpu, Where::model_on_cpu); }
  static const char* name_of_test(const testing::TestParamInfo<Where>& test) {
    return std::array{"Cpu", "Gpu", "ModelOnCpu"}.at(test.index);
  }

 protected:
  void SetUp() override {
    if (GetParam() != Where::cpu) SKIP_WITHOUT_GPU();
    if (GetParam() == Where::gpu && !gpu_model_obstacle().empty()) GTEST_SKIP() << gpu_model_obstacle();
  }

  // A stream that runs batches of 8, and starts a smaller one only when it is marked idle.
  static Stream open(const std::string& toy, const ModelOptions& options = {}, bool graphs = true,
                     const SharedModel::DeviceFactory& make_device = make_inference_device) {
    const Device device = GetParam() == Where::cpu ? Device{} : Device{0};
    const auto shared = std::make_shared<SharedModel>(
        load_model(toy_model(toy), GetParam() == Where::gpu ? device : Device{}, options), device, graphs, make_device);
    return {{shared, shared->prepare(8), {}}, {}, std::chrono::hours(1)};
  }
};

inline Stream::Ticket submit_whole(Stream& stream, Picture& picture) {
  return stream.submit(picture.frame(), std::array{whole(picture.frame().size)});
}

// A cancelled job gives no regions.
inline JobResult result_of(const Stream& stream, const Stream::Ticket& ticket) {
  return stream.collect(ticket).value_or(JobResult());
}

// Runs one whole frame at once.
inline FrameAnalysis analyse(Stream& stream, Picture& picture) {
  const Stream::Ticket ticket = submit_whole(stream, picture);
  stream.queue().mark_idle();
  return result_of(stream, ticket).regions.at(0);
}

}  // namespace gsttorch::test
