// Operators that resize, pad, reorder or average a tensor along its dimensions, one dimension at a time.
#include <array>

#include "engine/compiler/call.hpp"

namespace gsttorch::plan {
namespace {

struct Tap {
  std::int64_t source = Resample::kOutside;
  float weight = 1;
};

// `tap_of(output, tap)` gives each entry of the node's tables.
Tensor resampled(const Call& call, Id input, int dimension, std::int64_t length, std::int64_t taps,
                 const std::function<Tap(std::int64_t, std::int64_t)>& tap_of, float fill = 0) {
  constexpr std::int64_t kExactInFloat = 1 << 24;
  Shape shape = call.node(input).shape;
  require(shape[dimension] < kExactInFloat && length > 0 && length < kExactInFloat / taps);
  PlainTensor sources{{length, taps}, std::vector<float>(length * taps)};
  PlainTensor weights = sources;
  for (std::int64_t i = 0; i < length * taps; ++i) {
    const Tap tap = tap_of(i / taps, i % taps);
    require(tap.source >= Resample::kOutside && tap.source < shape[dimension]);
    sources.values[i] = static_cast<float>(tap.source);
    weights.values[i] = tap.weight;
  }
  shape[dimension] = length;
  return call.add_computed(Resample{dimension, std::make_shared<const PlainTensor>(std::move(sources)),
                                    std::make_shared<const PlainTensor>(std::move(weights)), fill},
                           {input}, shape);
}

// One axis of a resize, with PyTorch's arithmetic.
struct ResizedAxis {
  int dimension = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
  float step = 0;  // In input pixels for each output pixel.

  bool is_whole_factor() const { return to % from == 0 && step == static_cast<float>(from) / static_cast<float>(to); }
};

// The call has a size, factors, or both. The factors start at the argument `factors`, as a list or as two numbers.
std::array<ResizedAxis, 2> resized_axes(const Call& call, std::size_t factors) {
  const Shape shape = call.shape();
  require(shape.size() == 4);
  const auto resized = [&](int axis) {
    double factor = 0;
    if (call.is<std::vector<double>>(factors)) {
      require(call.get<std::vector<double>>(factors).size() == 2);
      factor = call.get<std::vector<double>>(factors)[axis];
    } else if (call.has(factors + axis)) {
      factor = call.get<double>(factors + axis);
    }
    const std::int64_t from = shape[2 + axis];
    require(!call.has(1) || call.get<Shape>(1).size() == 2);
    const std::int64_t to =
        call.has(1) ? call.get<Shape>(1)[axis] : static_cast<std::int64_t>(static_cast<double>(from) * factor);
    require(to > 0);
    const float step = factor > 0 ? static_cast<float>(1 / factor) : static_cast<float>(from) / static_cast<float>(to);
    return ResizedAxis{2 + axis, from, to, step};
  };
  return {resized(0), resized(1)};
}

// A pass along the height works on whole rows, and so is the cheaper. It therefore gets the wider tensor.
Tensor resized(const Call& call, std::array<ResizedAxis, 2> axes,
               const std::function<Tensor(Id, const ResizedAxis&)>& along) {
  if (axes[1].to > axes[1].from) std::swap(axes[0], axes[1]);
  Tensor result{call.tensor()};
  for (const ResizedAxis& axis : axes) {
    if (axis.to != axis.from) result = along(result.id, axis);
  }
  return result;
}

// Upsampling by whole factors is a copy in which each pixel is broadcast over two new dimensions.
Tensor with_repeated_pixels(const Call& call, const ResizedAxis& y, const ResizedAxis& x) {
  const Shape from = call.shape();
  const Shape spread{from[0], from[1], y.from, y.to / y.from, x.from, x.to / x.from};
  const Tensor apart = reshaped(call, call.tensor(), {from[0], from[1], y.from, 1, x.from, 1});
  const Tensor copy = call.add_like(call.add_like(apart.id, Expand{}, spread).id, FusedElementwise{}, spread);
  return reshaped(call, copy.id, {from[0], from[1], y.to, x.to});
}

// The exact kind measures from the pixels' centres, and the other from their corners.
template <bool IsExact>
Argument upsample_nearest(const Call& call) {
  const std::array axes = resized_axes(call, 2);
  if (std::ranges::all_of(axes, &ResizedAxis::is_whole_factor)) return with_repeated_pixels(call, axes[0], axes[1]);
  return resized(call, axes, [&](Id input, const ResizedAxis& axis) {
    return gathered(call, input, axis.dimension, axis.to, [&](std::int64_t i) {
      const float position = (static_cast<float>(i) + (IsExact ? 0.5F : 0.F)) * axis.step;
      return std::min(static_cast<std::int64_t>(position), axis.from - 1);
    });
  });
}

Argument upsample_bilinear(const Call& call) {
  const bool aligns_corners = call.integer(2) != 0;
  return resized(call, resized_axes(call, 3), [&](Id input, const ResizedAxis& axis) {
    const float corner_step = axis.to > 1 ? static_cast<float>(axis.from - 1) / static_cast<float>(axis.to - 1) : 0;
    return resampled(call, input, axis.dimension, axis.to, 2, [&](std::int64_t i, std::int64_t tap) {
      const auto index = static_cast<float>(i);
      const float position = aligns_corners ? index * corner_step : std::max((index + 0.5F) * axis.step - 0.5F, 0.F);
      const std::int64_t left = std::min(static_cast<std::int64_t>(position), axis.from - 1);
      const float share = std::min(position - static_cast<float>(left), 1.F);
      return Tap{std::min(left + tap, axis.from - 1), tap == 0 ? 1 - share : share};
    });
  });
}

Argument adaptive_average_pool(const Call& call) {
  return resized(call, resized_axes(call, 2), [&](Id input, const ResizedAxis& axis) {
    const std::int64_t taps = axis.from / axis.to + (axis.from % axis.to == 0 ? 0 : 2);
    return resampled(call, input, axis.dimension, axis.to, taps, [&](std::int64_t i, std::int64_t tap) {
      const std::int64_t first = i * axis.from / axis.to;
      const std::int64_t count = ((i + 1) * axis.from + axis.to - 1) / axis.to - first;
      return tap < count ? Tap{first + tap, 1 / static_cast<float>(count)} : Tap{};
    });
  });
}

// Says for each of the input's dimensions whether the list in that argument names it.
std::vector<bool> named_dimensions(const Call& call, std::size_t index) {
  std::vector<bool> is_named(call.shape().size());
  for (const std::int64_t each : call.get<Shape>(index)) is_named[Call::dimension_in(is_named.size(), each)] = true;
  return is_named;
}

template <bool IsMean>
Argument sum_or_mean(const Call& call) {
  require(!call.get<Shape>(1).empty() && !call.has(3));  // A data type.
  const Shape from = call.shape();
  const std::vector<bool> is_reduced = named_dimensions(call, 1);
  if (!IsMean && call.integer(2) == 0 &&
      std::find(is_reduced.begin(), is_reduced.end(), true) + 1 == is_reduced.end()) {
    if (const std::optional<Tensor> attended = deformable_attention(call, call.tensor())) return *attended;
  }
  Tensor result{call.tensor()};
  Shape kept;
  for (int dimension = 0; dimension < std::ssize(from); ++dimension) {
    if (!is_reduced[dimension]) kept.push_back(from[dimension]);
    if (!is_reduced[dimension] || from[dimension] == 1) continue;
    const float weight = IsMean ? 1 / static_cast<float>(from[dimension]) : 1;
    result = resampled(call, result.id, dimension, 1, from[dimension],
                       [&](std::int64_t /*output*/, std::int64_t tap) { return Tap{tap, weight}; });
  }
  return call.integer(2) != 0 ? result : reshaped(call, result.id, kept);
}

// `outside(index, length)` gives the source of an index beyond either end. Negative amounts crop.
Tensor padded(const Call& call, std::int64_t (*outside)(std::int64_t, std::int64_t), float fill = 0) {
  const Shape from = call.shape();
  const auto& amounts = call.get<Shape>(1);  // Before and after, from the last dimension back.
  require(amounts.size() % 2 == 0 && amounts.size() <= 2 * from.size());
  Tensor result{call.tensor()};
  for (std::size_t pair = 0; pair < amounts.size(); pair += 2) {
    if (amounts[pair] == 0 && amounts[pair + 1] == 0) continue;
    const auto dimension = static_cast<int>(from.size() - 1 - pair / 2);
    const std::int64_t length = from[dimension];
    const auto source = [&](std::int64_t i) {
      const std::int64_t index = i - amounts[pair];
      return index >= 0 && index < length ? index : outside(index, length);
    };
    result = gathered(call, result.id, dimension, amounts[pair] + length + amounts[pair + 1], source, fill);
  }
  return result;
}

Tensor padded_with(const Call& call, float fill) {
  return padded(
      call, [](std::int64_t /*index*/, std::int64_t /*length*/) -> std::int64_t { return Resample::kOutside; }, fill);
}

Argument constant_pad(const Call& call) {
  return padded_with(call, call.number(2));
}

Argument reflection_pad(const Call& call) {
  return padded(call,
                [](std::int64_t index, std::int64_t length) { return index < 0 ? -index : 2 * (length - 1) - index; });
}

Argument replication_pad(const Call& call) {
  return padded(call, [](std::int64_t index, std::int64_t length) { return index < 0 ? 0 : length - 1; });
}

Argument pad_in_any_mode(const Call& call) {
  const auto& mode = call.get<std::string>(2);
  if (mode == "constant") return padded_with(call, call.has(3) ? call.number(3) : 0);
  require(mode == "reflect" || mode == "replicate");
  return mode == "reflect" ? reflection_pad(call) : replication_pad(call);
}

Argument flip(const Call& call) {
  const Shape shape = call.shape();
  const std::vector<bool> is_flipped = named_dimensions(call, 1);
  Tensor result{call.tensor()};
  for (int dimension = 0; dimension < std::ssize(shape); ++dimension) {
    const std::int64_t length = shape[dimension];
    if (is_flipped[dimension])
      result = gathered(call, result.id, dimension, length, [&](std::int64_t i) { return length - 1 - i; });
  }
  return result;
}

Argument repeat(const Call& call) {
  const auto& times = call.get<Shape>(1);
  Shape shape = call.shape();
  require(times.size() >= shape.size());
  shape.insert(shape.begin(), times.size() - shape.size(), 1);
  Tensor result = reshaped(call, call.tensor(), shape);
  for (int dimension = 0; dimension < std::ssize(shape); ++dimension) {
    const std::int64_t length = shape[dimension];
    if (times[dimension] != 1)
      result =
          gathered(call, result.id, dimension, length * times[dimension], [&](std::int64_t i) { return i % length; });
  }
  return result;
}

Argument index_select(const Call& call) {
  const Weights indices = call.weights(2);
  require(indices->shape.size() == 1 && std::ranges::all_of(indices->values, [](float index) { return index >= 0; }));
  return gathered(call, call.tensor(), call.dimension(1), indices->shape[0],
                  [&](std::int64_t i) { return static_cast<std::int64_t>(indices->values[i]); });
}

}  // namespace

Tensor gathered(const Call& call, Id input, int dimension, std::int64_t length,
                const std::function<std::int64_t(std::int64_t)>& source, float fill) {
  return resampled(
      call, input, dimension, length, 1, [&](std::int64_t i, std::int64_t /*tap*/) { return Tap{source(i)}; }, fill);
}

Tensor window_means(const Call& call, Id input, int dimension, std::int64_t length, const WindowAxis& axis) {
  const std::int64_t size = call.node(input).shape[dimension];
  require(axis.size > 0);
  return resampled(call, input, dimension, length, axis.size, [&](std::int64_t i, std::int64_t tap) {
    const std::int64_t source = axis.source(static_cast<int>(i), static_cast<int>(tap));
    return source >= 0 && source < size ? Tap{source, 1 / static_cast<float>(axis.size)} : Tap{};
  });
}

Tensor mixed_channels(const Call& call, Id input, const PlainTensor& weight) {
  const std::int64_t inputs = weight.shape.at(1);
  return resampled(call, input, 1, weight.shape[0], inputs,
                   [&](std::int64_t i, std::int64_t tap) { return Tap{tap, weight.values.at(i * inputs + tap)}; });
}

Rules resampling_rules() {
  return {
      {"aten::_adaptive_avg_pool2d", adaptive_average_pool},
      {"aten::_upsample_nearest_exact2d", upsample_nearest<true>},
      {"aten::adaptive_avg_pool2d", adaptive_average_pool},
      {"aten::constant_pad_nd", constant_pad},
      {"aten::flip", flip},
      {"aten::index_select", index_select},
      {"aten::mean", sum_or_mean<true>},
      {"aten::pad", pad_in_any_mode},
      {"aten::reflection_pad2d", reflection_pad},
      {"aten::repeat", repeat},
      {"aten::replication_pad2d", replication_pad},
      {"aten::sum", sum_or_mean<false>},
      {"aten::upsample_bilinear2d", upsample_bilinear},
      {"aten::upsample_nearest2d", upsample_nearest<false>},
  };
}

}  // namespace gsttorch::plan
