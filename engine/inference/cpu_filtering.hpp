#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "cuda/portable/filtering.hpp"
#include "engine/backends/cpu/pixel_rows.hpp"

namespace gsttorch {

// Resizes with a filter, and samples aligned crops. It keeps its weights for as long as the regions are alike, and only
// a few rows of the picture at a time. Each thread needs its own.
class CpuFilter {
 public:
  // Writes filtered_pixel() for every pixel of an input of `size`, channels interleaved.
  void fill(const HostFrame& frame, const Letterbox& letterbox, Interpolation interpolation,
            const Normalisation& normalisation, Size size, HostPointer<float> input);

 private:
  // A stretch of outputs along an axis.
  struct Outputs {
    FilterAxis axis;
    int first = 0;
    int count = 0;
    bool operator==(const Outputs&) const = default;
  };

  struct ColumnWeights {
    Outputs outputs;
    int left = 0;  // The bands' runs count from this sample.
    int samples = 0;
    rows::Bands bands;

    void compute();
  };

  struct RowWeights {
    struct Row {
      int first;
      int count;
      std::size_t weights;  // Where they start.
    };
    Outputs outputs;
    std::vector<Row> each;
    std::vector<float> weights;
    int most = 0;  // The largest count.

    void compute();
  };

  class ComponentStream;

  std::array<ColumnWeights, 3> across_;
  std::array<RowWeights, 3> down_;
  std::array<std::vector<float>, 3> rings_;
  std::vector<float> lines_;
};

}  // namespace gsttorch
