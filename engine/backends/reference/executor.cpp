#include "engine/backends/reference/executor.hpp"

#include <algorithm>
#include <numeric>

#include "cuda/portable/grid_sampling.hpp"
#include "engine/core/half.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::plan {
namespace {

using Values = std::vector<float>;

View by_pixel(const View& view) {
  return view.permuted({0, 2, 3, 1});
}

// The order of the view's dimensions in which that one is the last.
std::vector<int> ending_with(int dimension, const View& view) {
  std::vector<int> order(view.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[dimension], order.back());
  return order;
}

// Calls `visit` with each value's offset, last dimension fastest.
template <class Visit>
void each_offset(const View& view, const Visit& visit, std::size_t dimension = 0, std::int64_t start = 0) {
  for (std::int64_t i = 0; i < view.shape[dimension]; ++i) {
    const std::int64_t offset = start + i * view.strides[dimension];
    dimension + 1 == view.shape.size() ? visit(offset) : each_offset(view, visit, dimension + 1, offset);
  }
}

void take_softmax(std::span<float> row) {
  const float most = std::ranges::max(row);
  for (float& value : row) value = std::exp(value - most);
  const float total = std::reduce(row.begin(), row.end());
  for (float& value : row) value /= total;
}

class ReferenceExecutor {
 public:
  ReferenceExecutor(const Plan& plan, FallbackRunner* fallbacks, const Values& pictures)
      : plan_(plan), fallbacks_(fallbacks), arena_(plan.arena_bytes, std::byte{0xff}), pictures_(pictures) {
    std::ranges::transform(pictures, std::back_inserter(input_), to_half);
  }

  Values read(const View& view) {
    Values values;
    values.reserve(count_of(view.shape));
    const void* data = address(view);
    each_offset(view, [&](std::int64_t at) {
      values.push_back(view.type == Type::f16 ? to_float(static_cast<const HalfBits*>(data)[at])
                                              : static_cast<const float*>(data)[at]);
    });
    return values;
  }

  void run(const Step& step, const FusedElementwise& fused) {
    Values values = read(step.inputs[0]);
    for (const ElementwiseStep& each : fused.steps) {
      const Values operands = each.input < 0 ? Values(values.size(), each.number) : read(step.inputs[each.input]);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = apply(each.what, values[i], operands[i]);
    }
    write(step.output, values);
  }

  void run(const Step& step, const Convolution& layer) {
    const std::int64_t outputs = layer.weight->shape[0];
    const std::int64_t inputs = layer.weight->shape[1];
    const std::int64_t per_group = outputs / layer.groups;
    const int taps = layer.window.taps();
    Values weights(layer.weight->values.size());  // [taps, inputs, outputs]
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      weights[(i % taps * inputs + i / taps % inputs) * outputs + i / taps / inputs] =
          to_float(to_half(layer.weight->values[i]));
    }
    Values accumulators = slide_window(step, layer.window, 0, [&](float* out, const float* in, int tap) {
      for (std::int64_t channel = 0; channel < inputs * layer.groups; ++channel) {
        const float* row = &weights[(tap * inputs + channel % inputs) * outputs];
        const float value = in[channel];
        for (std::int64_t i = channel / inputs * per_group, end = i + per_group; i < end; ++i) out[i] += value * row[i];
      }
    });
    const Values addends =
        layer.residual == Residual::none ? Values(accumulators.size()) : read(by_pixel(step.inputs[1]));
    for (std::size_t i = 0; i < accumulators.size(); ++i) {
      const float sum = accumulators[i] + (layer.bias ? layer.bias->values[i % outputs] : 0);
      accumulators[i] = layer.residual == Residual::before_activation
                            ? activate(layer.activation, sum + addends[i], layer.slope)
                            : activate(layer.activation, sum, layer.slope) + addends[i];
    }
    write(by_pixel(step.output), accumulators);
  }

  void run(const Step& step, const Pool& pool) {
    const auto take = [&](float* out, const float* in, int /*tap*/) {
      for (std::int64_t i = 0; i < step.output.shape[1]; ++i) {
        out[i] = pool.average ? out[i] + in[i] / static_cast<float>(pool.window.taps()) : std::max(in[i], out[i]);
      }
    };
    write(by_pixel(step.output), slide_window(step, pool.window, pool.average ? 0 : -INFINITY, take));
  }

  void run(const Step& step, const Reduce& reduce) {
    const std::vector<int> order = ending_with(reduce.dimension, step.output);
    Values values = read(step.inputs[0].permuted(order));
    Values accumulators;
    const std::size_t length = step.inputs[0].shape[reduce.dimension];
    for (std::size_t start = 0; start < values.size(); start += length) {
      const std::span row(&values[start], length);
      if (reduce.softmax) take_softmax(row);
      if (reduce.weights)
        accumulators.push_back(std::inner_product(row.begin(), row.end(), reduce.weights->values.begin(), 0.F));
    }
    write(step.output.permuted(order), reduce.weights ? accumulators : values);
  }

  void run(const Step& step, const Resample& resample) {
    const std::vector<int> order = ending_with(resample.dimension, step.output);
    const Values values = read(step.inputs[0].permuted(order));
    const std::size_t inputs = step.inputs[0].shape[resample.dimension];
    const std::size_t outputs = step.output.shape[resample.dimension];
    Values sums(count_of(step.output.shape));
    for (std::size_t i = 0; i < sums.size(); ++i) {
      for (int tap = 0; tap < resample.taps(); ++tap) {
        const std::size_t entry = i % outputs * resample.taps() + tap;
        const auto source = static_cast<int>(resample.sources->values[entry]);
        const float value = source == Resample::kOutside ? resample.fill : values.at(i / outputs * inputs + source);
        sums[i] += resample.weights->values[entry] * value;
      }
    }
    write(step.output.permuted(order), sums);
  }

  void run(const Step& step, const LayerNorm& norm) {
    Values values = read(by_pixel(step.inputs[0]));
    const std::size_t length = step.output.shape[1];
    for (std::size_t start = 0; start < values.size(); start += length) {
      const std::span row(&values[start], length);
      const float mean = std::reduce(row.begin(), row.end()) / static_cast<float>(length);
      for (float& value : row) value -= mean;
      const float variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.F) / static_cast<float>(length);
      for (std::size_t i = 0; i < length; ++i)
        row[i] = row[i] / std::sqrt(variance + norm.epsilon) * norm.scale->values[i] + norm.shift->values[i];
    }
    write(by_pixel(step.output), values);
  }

  void run(const Step& step, const Attention& attention) {
    const Values queries = read(step.inputs[0]);
    const Values keys = read(step.inputs[1]);
    const Values values = read(step.inputs[2]);
    const Values mask = step.inputs.size() > 3 ? read(step.inputs[3]) : Values();
    const std::size_t count = step.inputs[1].shape[2];
    const std::size_t depth = step.inputs[1].shape[3];
    const std::size_t width = step.output.shape[3];
    Values sums(count_of(step.output.shape));
    Values scores(count);
    for (std::size_t row = 0; row < sums.size() / width; ++row) {
      const std::size_t first = row / step.output.shape[2] * count;
      const std::span query(&queries[row * depth], depth);
      for (std::size_t i = 0; i < count; ++i) {
        scores[i] = std::inner_product(query.begin(), query.end(), &keys[(first + i) * depth], 0.F) * attention.scale +
                    (mask.empty() ? 0 : mask[row * count + i]);
      }
      if (std::ranges::max(scores) == -INFINITY) continue;
      take_softmax(scores);
      for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t j = 0; j < width; ++j) sums[row * width + j] += scores[i] * values[(first + i) * width + j];
      }
    }
    write(step.output, sums);
  }

  void run(const Step& step, const DeformableAttention& attention) {
    const Values maps = read(step.inputs[0]);
    const Values points = read(step.inputs[1]);
    const Values weights = read(step.inputs[2]);
    const Shape& shape = step.inputs[0].shape;
    Values sums = step.inputs.size() > 3 ? read(step.inputs[3]) : Values(count_of(step.output.shape));
    for (std::size_t point = 0; point < weights.size(); ++point) {
      const std::size_t row = point / step.inputs[2].shape[3];
      const std::size_t map = row / step.output.shape[2];
      const GridTaps x = grid_taps(points[2 * point], static_cast<int>(shape[3]), attention.aligns_corners);
      const GridTaps y = grid_taps(points[2 * point + 1], static_cast<int>(shape[2]), attention.aligns_corners);
      for (int corner = 0; corner < 4; ++corner) {
        const std::size_t pixel = (map * shape[2] + y.indices[corner / 2]) * shape[3] + x.indices[corner % 2];
        const float weight = weights[point] * y.weights[corner / 2] * x.weights[corner % 2];
        for (std::int64_t i = 0; i < shape[4]; ++i) sums[row * shape[4] + i] += weight * maps[pixel * shape[4] + i];
      }
    }
    write(step.output, sums);
  }

  // Each part is the whole picture.
  void run(const Step& step, const Range& /*range*/) {
    Values ranges;
    for (std::int64_t picture = 0; picture < step.output.shape[0]; ++picture) {
      const auto [least, most] = std::ranges::minmax(read(step.inputs[0].sliced({0, picture}, 1)));
      for (std::int64_t part = 0; part < step.output.shape[1]; ++part)
        ranges.insert(ranges.end(), {std::min(least, 0.F), std::max(most, 0.F)});
    }
    write(step.output, ranges);
  }

  void run(const Step& step, const Quantize& quantize) {
    for (std::int64_t picture = 0; picture < step.output.shape[0]; ++picture) {
      Levels levels = quantize.levels;
      if (step.inputs.size() > 1) {
        const auto [least, most] = std::ranges::minmax(read(step.inputs[1].sliced({0, picture}, 1)));
        levels = levels_for_range(least, most);
      }
      Values values = read(step.inputs[0].sliced({0, picture}, 1));
      for (float& value : values)
        value = levels.quantize(value, quantize.table.empty() ? nullptr : quantize.table.data());
      write(step.output.sliced({0, picture}, 1), values);
    }
  }

  void run(const Step& step, const FallbackSubgraph& subgraph) {
    std::vector<Bound> inputs;
    inputs.reserve(step.inputs.size());
    for (const View& input : step.inputs) inputs.push_back({address(input), input});
    fallbacks_->run(subgraph.index, inputs);
  }

  void run(const Step& step, const Fetch& fetch) { fallbacks_->fetch(fetch, {address(step.output), step.output}); }

  template <class Other>
  void run(const Step& /*step*/, const Other& /*other*/) {
    throw std::logic_error("A plan has a step that does no work");
  }

 private:
  void* address(const View& view) {
    const Buffer& buffer = plan_.buffers[view.buffer];
    if (view.reach() * bytes_of(view.type) > buffer.bytes) throw std::logic_error("A view overruns its buffer");
    void* start = arena_.data() + buffer.offset;
    if (view.buffer == kInputBuffer)
      start = view.type == Type::f16 ? static_cast<void*>(input_.data()) : pictures_.data();
    if (buffer.constant) start = const_cast<float*>(buffer.constant->values.data());
    return static_cast<std::byte*>(start) + view.offset * bytes_of(view.type);
  }

  void write(const View& view, const Values& values) {
    void* data = address(view);
    auto value = values.begin();
    each_offset(view, [&](std::int64_t at) {
      if (view.type == Type::f16) {
        static_cast<HalfBits*>(data)[at] = to_half(*value++);
      } else {
        static_cast<float*>(data)[at] = *value++;
      }
    });
  }

  // `take(output pixel, input pixel, tap)` is called for each tap that lies within the picture.
  template <class Take>
  Values slide_window(const Step& step, const Window& window, float start, const Take& take) {
    const Shape& from = step.inputs[0].shape;
    const Shape& to = step.output.shape;
    const Values input = read(by_pixel(step.inputs[0]));
    Values output(count_of(to), start);
    for (std::int64_t pixel = 0; pixel < to[0] * to[2] * to[3]; ++pixel) {
      for (int tap = 0; tap < window.taps(); ++tap) {
        const int y = window.y.source(static_cast<int>(pixel / to[3] % to[2]), tap / window.x.size);
        const int x = window.x.source(static_cast<int>(pixel % to[3]), tap % window.x.size);
        if (y < 0 || y >= from[2] || x < 0 || x >= from[3]) continue;
        take(&output[pixel * to[1]], &input[((pixel / to[3] / to[2] * from[2] + y) * from[3] + x) * from[1]], tap);
      }
    }
    return output;
  }

  const Plan& plan_;
  FallbackRunner* fallbacks_;
  std::vector<HalfBits> input_;
  std::vector<std::byte> arena_;
  Values pictures_;
};

// Its loops have no limit on ranks, windows or lengths.
class ReferenceBackend final : public KernelBackend {
 public:
  std::string_view name() const override { return "reference"; }

  Support supports(const Graph& /*graph*/, const Node& node) const override {
    if (node.as<FallbackSubgraph>() != nullptr || node.as<Fetch>() != nullptr) return {"it is LibTorch's step"};
    const bool is_layer = node.as<Convolution>() != nullptr || node.as<Pool>() != nullptr;
    return {is_layer && node.is_fp32 ? "it is in fp32, and layers are rounded to fp16" : ""};
  }

  Type activation_type() const override { return Type::f16; }
  int channel_multiple() const override { return 1; }
  bool reads_packed_pictures(const Convolution& /*layer*/, const Shape& /*pictures*/) const override { return true; }
};

}  // namespace

const KernelBackend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

std::vector<PlainTensor> run_reference(const Plan& plan, FallbackRunner* fallbacks,
                                       const std::vector<float>& pictures) {
  ReferenceExecutor executor(plan, fallbacks, pictures);
  for (const Step& step : plan.steps)
    std::visit([&](const auto& operation) { executor.run(step, operation); }, step.operation);
  std::vector<PlainTensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const View& output : plan.outputs) outputs.push_back({output.shape, executor.read(output)});
  return outputs;
}

namespace {

std::string describe_layer(const Step& step, const Convolution& layer) {
  const char* kind =
      is_packed_pictures(step.inputs[0]) ? "stem " : (layer.is_depthwise() ? "depthwise " : "convolution ");
  return concat(layer.is_linear ? "linear " : kind, join(step.output.shape, "x"), " from ", step.inputs[0].shape[1],
                " by ", layer.window.x.size, '/', layer.window.x.stride,
                layer.activation == Activation::none ? "" : " activated",
                layer.residual == Residual::none ? "" : " added");
}

}  // namespace

std::string describe_step(const Step& step) {
  const std::string shape = join(step.output.shape, "x");
  if (const auto* layer = std::get_if<Convolution>(&step.operation)) return describe_layer(step, *layer);
  if (const auto* fused = std::get_if<FusedElementwise>(&step.operation))
    return (fused->steps.empty() ? "copy " : "arithmetic ") + shape;
  if (std::holds_alternative<Pool>(step.operation)) return "pool " + shape;
  if (std::holds_alternative<Reduce>(step.operation)) return "reduce " + shape;
  if (std::holds_alternative<Resample>(step.operation)) return "resample " + shape;
  if (std::holds_alternative<LayerNorm>(step.operation)) return "norm " + shape;
  if (std::holds_alternative<Attention>(step.operation))
    return concat("attention ", shape, " to ", step.inputs[1].shape[2]);
  if (std::holds_alternative<DeformableAttention>(step.operation)) return "deformable " + shape;
  if (std::holds_alternative<Range>(step.operation)) return "range " + shape;
  if (const auto* quantize = std::get_if<Quantize>(&step.operation))
    return (quantize->table.empty() ? "quantize " : "lookup ") + shape;
  return std::holds_alternative<Fetch>(step.operation) ? "fetch " + shape : "fallback";
}

}  // namespace gsttorch::plan
