#include <algorithm>
#include <numeric>

#include "engine/compiler/passes.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {
namespace {

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int>(i);
  return back;
}

// Going backwards, each value that will be part of a larger one is given its place there. Going forwards, the steps
// are listed, with a copy wherever a value is not as its reader needs it.
class Arrangement {
 public:
  Arrangement(const Graph& graph, Type least) : graph_(graph), least_(least), views_(graph.size()) {
    plan_.buffers.emplace_back();
  }

  Plan make() && {
    for (const Id output : graph_.outputs) {
      plan_.outputs.push_back(claim(contiguous(next_buffer(), Type::f32, graph_[output].shape)));
      place(output, plan_.outputs.back());
    }
    for (Id id = graph_.size(); id-- > 0;) place_inputs(id);
    for (Id id = 0; id < graph_.size(); ++id)
      std::visit([&](const auto& each) { emit(id, each); }, graph_[id].operation);
    for (std::size_t i = 0; i < plan_.outputs.size(); ++i) deliver(graph_.outputs[i], plan_.outputs[i]);
    return std::move(plan_);
  }

 private:
  int next_buffer() const { return static_cast<int>(plan_.buffers.size()); }

  View claim(const View& view) {
    plan_.buffers.push_back({view.reach() * bytes_of(view.type)});
    return view;
  }

  // fp16 values come from convolutions and mostly go to others.
  View natural(const Shape& shape, Type type) const {
    if (type != Type::f16 || shape.size() < 3 || shape.size() > 4) return contiguous(next_buffer(), type, shape);
    return channels_last(next_buffer(), type, shape, kChannelGroup);
  }

  bool is_placed(Id id) const { return views_[id].buffer >= 0; }

  const View& home(Id id) {
    if (!is_placed(id)) views_[id] = claim(natural(graph_[id].shape, graph_[id].type));
    return views_[id];
  }

  // Has the value made in `view`, if whatever makes it can write there.
  bool place(Id id, const View& view) {
    const Node& node = graph_[id];
    if (is_placed(id) || std::max(node.type, least_) != std::max(view.type, least_)) return false;
    bool fits = node.as<Concat>() != nullptr || node.as<FusedElementwise>() != nullptr ||
                node.as<Reduce>() != nullptr || node.as<Fetch>() != nullptr;
    if (node.as<Convolution>() != nullptr || node.as<Pool>() != nullptr) {
      fits = view.is_image();
    } else if (const auto* permute = node.as<Permute>()) {
      fits = place(node.inputs[0], view.permuted(inverse(permute->order)));
    } else if (node.as<Reshape>() != nullptr) {
      const std::optional<View> before = view.reshaped(graph_[node.inputs[0]].shape);
      fits = before && place(node.inputs[0], *before);
    }
    if (fits) views_[id] = view;
    return fits;
  }

  std::vector<View> parts_of(Id id, const Concat& concat) {
    std::vector<View> parts;
    std::int64_t start = 0;
    for (const Id input : graph_[id].inputs) {
      const std::int64_t length = graph_[input].shape[concat.dimension];
      parts.push_back(home(id).sliced({concat.dimension, start}, length));
      start += length;
    }
    return parts;
  }

  void place_inputs(Id id) {
    const Node& node = graph_[id];
    if (const auto* concat = node.as<Concat>()) {
      const std::vector<View> parts = parts_of(id, *concat);
      for (std::size_t i = 0; i < parts.size(); ++i) place(node.inputs[i], parts[i]);
    } else if (node.as<Reshape>() != nullptr && graph_[node.inputs[0]].as<FusedElementwise>() != nullptr) {
      if (const View view = natural(node.shape, node.type); place(id, view)) claim(view);
    }
  }

  View copied(const View& from, const View& to) {
    plan_.steps.push_back({FusedElementwise{}, {from}, to});
    return to;
  }

  void deliver(Id id, const View& to) {
    const View& from = views_[id];
    // Parts of one buffer never overlap, so the start tells them apart.
    if (from.buffer != to.buffer || from.offset != to.offset) copied(from, to);
  }

  View image(Id id) {
    const View& view = views_[id];
    return view.is_image() ? view : copied(view, claim(natural(view.shape, Type::f16)));
  }

  const View& source(Id id) const { return views_[graph_[id].inputs[0]]; }

  void emit(Id id, const Input& /*input*/) {
    views_[id] = channels_last(kInputBuffer, Type::f16, graph_[id].shape, 1);
    plan_.buffers[kInputBuffer].bytes = views_[id].reach() * bytes_of(Type::f16);
  }

  void emit(Id id, const Constant& constant) {
    views_[id] = claim(contiguous(next_buffer(), Type::f32, graph_[id].shape));
    plan_.buffers.back().constant = constant.values;
  }

  void emit(Id id, const Reshape& /*reshape*/) {
    if (is_placed(id)) return;
    const Node& node = graph_[id];
    if (const std::optional<View> view = source(id).reshaped(node.shape)) {
      views_[id] = *view;
      return;
    }
    const View dense = copied(source(id), claim(contiguous(next_buffer(), node.type, source(id).shape)));
    views_[id] = contiguous(dense.buffer, node.type, node.shape);
  }

  void emit(Id id, const Expand& /*expand*/) { views_[id] = source(id).broadcast(graph_[id].shape); }
  void emit(Id id, const Permute& permute) { views_[id] = source(id).permuted(permute.order); }
  void emit(Id id, const Slice& slice) { views_[id] = source(id).sliced(slice, graph_[id].shape[slice.dimension]); }

  void emit(Id id, const Concat& concat) {
    const std::vector<View> parts = parts_of(id, concat);
    for (std::size_t i = 0; i < parts.size(); ++i) deliver(graph_[id].inputs[i], parts[i]);
  }

  void emit(Id id, const FusedElementwise& fused) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) inputs.push_back(views_[input].broadcast(graph_[id].shape));
    plan_.steps.push_back({fused, inputs, home(id)});
  }

  void emit(Id id, const Convolution& layer) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs)
      inputs.push_back(is_stem(layer, views_[input]) ? views_[input] : image(input));
    plan_.steps.push_back({layer, inputs, home(id)});
  }

  void emit(Id id, const Pool& pool) {
    const View input = image(graph_[id].inputs[0]);
    plan_.steps.push_back({pool, {input}, home(id)});
  }

  void emit(Id id, const Reduce& reduce) { plan_.steps.push_back({reduce, {source(id)}, home(id)}); }
  void emit(Id id, const Fetch& fetch) { plan_.steps.push_back({fetch, {}, home(id)}); }

  void emit(Id id, const FallbackSubgraph& subgraph) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) inputs.push_back(views_[input]);
    plan_.steps.push_back({subgraph, inputs, {}});
  }

  const Graph& graph_;
  Type least_;
  std::vector<View> views_;
  Plan plan_;
};

void store_all_in_fp32(Plan& plan) {
  const auto widen = [&](View& view) {
    if (view.buffer < 0) return;
    view.type = Type::f32;
    std::int64_t& bytes = plan.buffers[view.buffer].bytes;
    bytes = std::max(bytes, view.reach() * bytes_of(view.type));
  };
  for (Step& step : plan.steps) {
    std::ranges::for_each(step.inputs, widen);
    widen(step.output);
  }
}

}  // namespace

bool is_stem(const Convolution& layer, const View& input) {
  const auto& [y, x] = layer.window;
  const View whole = channels_last(kInputBuffer, Type::f16, input.shape, 1);
  return input.buffer == kInputBuffer && input.offset == 0 && input.shape[1] == 3 && input.strides == whole.strides &&
         input.shape[3] % kChannelGroup == 0 && layer.groups == 1 && layer.residual == Residual::none &&
         x.stride == 2 && x.dilation == 1 && y.dilation == 1;
}

Plan lay_out(const Graph& graph, Type least) {
  Plan plan = Arrangement(graph, least).make();
  if (least == Type::f32) store_all_in_fp32(plan);
  return plan;
}

Plan compile(Graph graph, Type least) {
  Plan plan = lay_out(simplified(std::move(graph)), least);
  share_memory(plan);
  return plan;
}

}  // namespace gsttorch::plan
