#include <cuda_fp16.h>

#include <cmath>
#include <span>
#include <vector>

#include "cuda/letterbox.hpp"
#include "cuda/memory.hpp"
#include "cuda/portable/filtering.hpp"
#include "cuda/runtime.hpp"
#include "tests/support/common.hpp"
#include "tests/support/region_samples.hpp"

namespace gsttorch::test {
namespace {

// One batch holds every format, size and way of resizing, with aligned crops among the others.
template <class Value>
void check_gpu_resizing(Precision precision, Interpolation interpolation, Size input, float tolerance) {
  const cuda::ContextScope context(cuda::primary_context(0));
  const cuda::Stream stream;
  const auto upload = [&]<class T>(const std::vector<T>& values) {
    cuda::DeviceArray<T> array(values.size());
    cuda::copy(array.data(), HostPointer<const T>(values.data()), values.size(), stream.get());
    return array;
  };
  const Normalisation normalisation{{10, 20, 30}, {1, 1, 1}, 114, precision == Precision::fp16};
  std::vector<cuda::DeviceArray<std::uint8_t>> frames;
  std::vector<cuda::LetterboxRegion> regions;
  std::vector<std::vector<float>> expected;
  for (const NamedFormat& format : sample_formats()) {
    for (const Size size : sample_sizes()) {
      const auto index = static_cast<unsigned>(regions.size());
      Picture picture(format.pixels, size, static_cast<int>(index % 4) * 5, index);
      const Letterbox box = sample_letterbox(index + index / 7, size, input);
      regions.push_back({picture.frame_at(frames.emplace_back(upload(picture.bytes())).data()), box});
      expected.push_back(plain_letterbox(picture.frame(), box, normalisation, input, interpolation));
    }
  }
  const std::size_t each = expected.front().size();
  std::vector<Value> values(each * regions.size(), Value(NAN));
  const auto on_device = upload(regions);
  const auto batch = upload(values);
  cuda::letterbox(on_device.data(), regions, normalisation, {batch.data(), input, precision}, stream.get(),
                  interpolation);
  cuda::copy(HostPointer<Value>(values.data()), batch.data(), values.size(), stream.get());
  cuda::Event().drain(stream.get());

  const std::vector<float> all(values.begin(), values.end());
  for (std::size_t i = 0; i < regions.size(); ++i) {
    SCOPED_TRACE(testing::Message() << kInterpolationNames.at(static_cast<std::size_t>(interpolation)) << ", region "
                                    << i);
    const auto found = std::span(all).subspan(i * each, each);
    const Letterbox& box = regions[i].letterbox;
    // A fused multiply-add can tip the rounding after each pass, or a warp's sample over the edge of its area.
    const bool rounds = is_filtered(box, interpolation) && PassEnd(interpolation, box, regions[i].frame.format).rounds;
    EXPECT_LE(share_that_differs(found, expected[i], tolerance), rounds ? 0.03 : box.is_warped ? 0.005 : 0);
    EXPECT_LT(largest_difference(found, expected[i]), box.is_warped ? 256 : 2 + tolerance);
  }
}

TEST(GpuResizing, MatchesThePlainRoutinesInEveryMode) {
  SKIP_WITHOUT_GPU();
  for (std::size_t mode = 0; mode < kInterpolationNames.size(); ++mode) {
    check_gpu_resizing<float>(Precision::fp32, static_cast<Interpolation>(mode), {101, 67}, 0.1F);
    // Each tile of so small an input takes many chunks of rows.
    check_gpu_resizing<__half>(Precision::fp16, static_cast<Interpolation>(mode), {33, 9}, 0.2F);
  }
}

}  // namespace
}  // namespace gsttorch::test
