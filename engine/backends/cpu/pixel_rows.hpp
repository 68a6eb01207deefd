// The vectorised steps of preprocessing on the CPU. Each works on rows of floats. All are thread-safe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cuda/portable/filtering.hpp"

namespace gsttorch::rows {

// Rounds a length up to whole vectors. A row that is called padded must have such a length.
constexpr std::size_t padded(int length) {
  constexpr std::size_t kWidestVector = 16;
  return (length + kWidestVector - 1) / kWidestVector * kWidestVector;
}

// Mixes two runs of adjacent samples.
void blend(const std::uint8_t* upper, const std::uint8_t* lower, int sample_bytes, float weight, std::span<float> out);

// Reads samples that are `step` bytes apart.
void widen(const std::uint8_t* first, int sample_bytes, int step, std::span<float> out);

// Reads a row of an aligned crop, from the column `left` on. `out` is padded.
void warp(const HostFrame& frame, const WarpedComponent& picture, int left, int row, std::span<float> out);

// The two places in a row that each output mixes. All three are padded.
struct Taps {
  std::vector<std::int32_t> first;
  std::vector<std::int32_t> second;
  std::vector<float> weight;
};

void resample(const float* row, const Taps& taps, float* out);

// A filter as a banded matrix. Each band makes kWidth adjacent outputs from one run of a row.
struct Bands {
  static constexpr int kWidth = 8;
  struct Run {
    int first;
    int count;
  };
  std::vector<Run> runs;
  std::vector<float> weights;  // kWidth for each sample of each run.
};

inline constexpr int kRowsAtOnce = 4;

// Filters kRowsAtOnce rows, which follow one another in `in` and in `out`. Those of `out` are padded.
void filter_across(std::span<const float> in, const Bands& bands, PassEnd end, std::span<float> out);

// The weighted sum of padded rows.
void filter_down(std::span<const float* const> in, const float* weights, PassEnd end, std::span<float> out);

// Converts and normalises three padded rows of components, and interleaves them.
void to_channels(const std::array<std::vector<float>, 3>& components, const ColourMatrix& to_rgb,
                 const Normalisation& normalisation, float* out);

}  // namespace gsttorch::rows
