#include "engine/inference/cpu_filtering.hpp"

#include <algorithm>
#include <utility>

#include "engine/inference/input_writer.hpp"

namespace gsttorch {
namespace {

// Keeps the weights of the last region, or copies those of the previous component, if either fit.
template <class Weights>
void update_weights(std::array<Weights, 3>& all, int index, const decltype(Weights::outputs)& outputs) {
  if (all[index].outputs == outputs) return;
  if (index > 0 && all[index - 1].outputs == outputs) {
    all[index] = Weights(all[index - 1]);
  } else {
    Weights fresh{outputs};
    fresh.compute();
    all[index] = std::move(fresh);
  }
}

}  // namespace

void CpuFilter::ColumnWeights::compute() {
  constexpr int kWidth = rows::Bands::kWidth;
  std::vector<FilterSpan> footprints;
  footprints.reserve(outputs.count);
  for (int i = 0; i < outputs.count; ++i) footprints.emplace_back(outputs.axis, outputs.first + i);
  left = footprints.front().first();
  samples = footprints.back().last() - left + 1;
  for (int start = 0; start < outputs.count; start += kWidth) {
    const auto band = std::span(footprints).subspan(start, std::min(kWidth, outputs.count - start));
    const int first = band.front().first();
    const int count = band.back().last() - first + 1;
    bands.runs.push_back({first - left, count});
    const std::size_t used = bands.weights.size();
    bands.weights.resize(used + std::size_t{kWidth} * count);
    for (std::size_t lane = 0; lane < band.size(); ++lane) {
      for (int sample = band[lane].first(); sample <= band[lane].last(); ++sample)
        bands.weights[used + std::size_t{kWidth} * (sample - first) + lane] = band[lane].weight(sample);
    }
  }
}

void CpuFilter::RowWeights::compute() {
  each.reserve(outputs.count);
  for (int i = 0; i < outputs.count; ++i) {
    const FilterSpan footprint(outputs.axis, outputs.first + i);
    each.push_back({footprint.first(), footprint.last() - footprint.first() + 1, weights.size()});
    for (int sample = footprint.first(); sample <= footprint.last(); ++sample)
      weights.push_back(footprint.weight(sample));
    most = std::max(most, each.back().count);
  }
}

// Gives one component's resized rows, from the top. Rows that are filtered across wait in a ring for the second pass.
class CpuFilter::ComponentStream {
 public:
  ComponentStream(CpuFilter& filter, int index, const HostFrame& frame, const Letterbox& box,
                  Interpolation interpolation, float padding)
      : frame_(frame),
        is_warped_(box.is_warped),
        warped_(frame.format, index, box, upright_size(box, interpolation), padding),
        end_(interpolation, box, frame.format),
        across_(filter.across_[index]),
        down_(filter.down_[index]),
        ring_(filter.rings_[index]),
        lines_(filter.lines_),
        width_(rows::padded(across_.outputs.count)),
        ring_rows_((down_.most / kRows + 2) * kRows),
        next_(down_.each.front().first),
        top_(next_) {
    ring_.resize(width_ * ring_rows_);
    lines_.resize(std::max(lines_.size(), kRows * rows::padded(across_.samples)));
  }

  void filter_row(int index, std::span<float> out) {
    const auto [first, count, weights] = down_.each[index];
    while (next_ < first + count) read_rows();
    taken_.clear();
    for (int i = 0, slot = (first - top_) % ring_rows_; i < count; ++i, slot = slot + 1 < ring_rows_ ? slot + 1 : 0)
      taken_.push_back(&ring_[slot * width_]);
    rows::filter_down(taken_, &down_.weights[weights], end_, out);
  }

 private:
  static constexpr int kRows = rows::kRowsAtOnce;

  void read_rows() {
    const std::size_t length = rows::padded(across_.samples);
    const Component& component = warped_.component;
    const int end = down_.each.back().first + down_.each.back().count;
    for (int row = next_; row < std::min(next_ + kRows, end); ++row) {
      const std::span line(&lines_[(row - next_) * length], length);
      if (is_warped_) {
        rows::warp(frame_, warped_, across_.left, row, line);
      } else {
        rows::widen(frame_.row(component, row) + std::ptrdiff_t{across_.left} * component.step,
                    frame_.format.sample_bytes, component.step, line.first(across_.samples));
      }
    }
    rows::filter_across({lines_.data(), kRows * length}, across_.bands, end_,
                        {&ring_[(next_ - top_) % ring_rows_ * width_], kRows * width_});
    next_ += kRows;
  }

  const HostFrame& frame_;
  bool is_warped_;
  WarpedComponent warped_;
  PassEnd end_;
  const ColumnWeights& across_;
  const RowWeights& down_;
  std::vector<float>& ring_;
  std::vector<float>& lines_;
  std::size_t width_;
  int ring_rows_;
  int next_;  // The first row of samples that has not been read.
  int top_;
  std::vector<const float*> taken_;
};

void CpuFilter::fill(const HostFrame& frame, const Letterbox& letterbox, Interpolation interpolation,
                     const Normalisation& normalisation, Size size, HostPointer<float> input) {
  InputWriter writer(letterbox, frame.format.to_rgb, normalisation, size, input);
  const Rect& shown = writer.shown();
  const auto open = [&](int index) {
    const Component& component = frame.format.components[index];
    update_weights(across_, index, {filter_axis(interpolation, letterbox, component, true), shown.x, shown.width});
    update_weights(down_, index, {filter_axis(interpolation, letterbox, component, false), shown.y, shown.height});
    return ComponentStream(*this, index, frame, letterbox, interpolation, normalisation.padding);
  };
  std::array streams{open(0), open(1), open(2)};
  for (int y = 0; y < shown.height; ++y) {
    for (int i = 0; i < 3; ++i) streams[i].filter_row(y, writer.component(i));
    writer.write(shown.y + y);
  }
}

}  // namespace gsttorch
