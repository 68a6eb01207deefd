// The part of stage-meter that times preprocessing alone, and needs no model.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "cuda/letterbox.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/stopwatch.hpp"
#include "engine/core/view.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch {

struct ResizeCase {
  const char* name;
  View view;
  Size input;
  Resize resize;
  int batch;
};

// Prints a line of JSON for each kind of region and each filter. Each image of a batch has a 4K NV12 frame of its own,
// so that no cache holds them all.
inline void time_resizing() {
  constexpr int kMostImages = 32;
  const View person{{800, 300, 120, 300}};
  const View turned{.area = {0, 0, 1000, 1000},
                    .warp = Warp{{{0.9F, -0.3F, 500, 0.3F, 0.9F, 100, 0, 0, 1}}, {200, 200}}};
  const std::array<ResizeCase, 6> cases{{
      {"1080p to 640x640", whole({1920, 1080}), {640, 640}, Resize::stretch, kMostImages},
      {"1080p to 640x640, upright from its side",
       {{0, 0, 1920, 1080}, 1, {.mirror_y = true, .transpose = true}},
       {640, 640},
       Resize::stretch,
       kMostImages},
      {"A crop of 120x300 to 224x224", person, {224, 224}, Resize::crop, kMostImages},
      {"An aligned crop of 200x200 to 224x224", turned, {224, 224}, Resize::stretch, kMostImages},
      {"4K to 224x224", whole({3840, 2160}), {224, 224}, Resize::stretch, kMostImages},
      {"4K to 64x64, alone", whole({3840, 2160}), {64, 64}, Resize::stretch, 1},
  }};

  const cuda::ContextScope scope(cuda::primary_context(0));
  const cuda::Stream stream;
  test::Picture picture(test::sample_format("NV12"), {3840, 2160}, 0, 0);
  const std::vector<std::uint8_t>& bytes = picture.bytes();
  std::array<cuda::DeviceArray<std::uint8_t>, kMostImages> frames;
  for (auto& frame : frames) {
    frame = cuda::DeviceArray<std::uint8_t>(bytes.size());
    cuda::copy(frame.data(), HostPointer<const std::uint8_t>(bytes.data()), bytes.size(), stream.get());
  }
  const cuda::Mirror<cuda::LetterboxRegion> regions(kMostImages);
  const cuda::DeviceArray<std::uint16_t> values(std::size_t{3} * 640 * 640 * kMostImages);

  for (const ResizeCase& each : cases) {
    const auto on_host = regions.host.span().first(each.batch);
    for (int i = 0; i < each.batch; ++i)
      on_host[i] = {picture.frame_at(frames.at(i).data()), fit(each.view, each.input, each.resize)};
    regions.upload(each.batch, stream.get());
    for (const Interpolation filter :
         {Interpolation::bilinear, Interpolation::bilinear_antialiased, Interpolation::bicubic}) {
      const cuda::Launch launch = [&](StreamHandle, bool) {
        cuda::letterbox(regions.device.data(), on_host, {}, {values.data(), each.input, Precision::fp16}, stream.get(),
                        filter);
      };
      // The first launch keeps the GPU busy while the second is queued.
      const float milliseconds = cuda::time_each(std::array{launch, launch}, 10, stream.get()).back();
      std::cout << nlohmann::json{{"region", each.name},
                                  {"interpolation", kInterpolationNames.at(static_cast<std::size_t>(filter))},
                                  {"batch", each.batch},
                                  {"microseconds_each", 1000 * milliseconds / static_cast<float>(each.batch)}}
                << '\n';
    }
  }
}

}  // namespace gsttorch
