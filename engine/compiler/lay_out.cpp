#include <algorithm>
#include <concepts>
#include <numeric>
#include <stdexcept>

#include "engine/compiler/passes.hpp"
#include "engine/compiler/plan.hpp"
#include "engine/compiler/quantization.hpp"

namespace gsttorch::plan {
namespace {

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int>(i);
  return back;
}

bool is_attention(const Node& node) {
  return node.as<Attention>() != nullptr || node.as<DeformableAttention>() != nullptr;
}

// Its step sees the rows along the last dimension as pixels.
bool takes_rows_as_pixels(const Node& node) {
  const auto* layer = node.as<Convolution>();
  return node.as<LayerNorm>() != nullptr || (layer != nullptr && layer->is_linear);
}

// A backward pass places each value that will be part of a larger one directly in that. A forward pass then lists the
// steps, and adds a copy wherever a value is not laid out as its reader needs.
class Layout {
 public:
  Layout(const Graph& graph, const KernelBackend& backend)
      : graph_(graph), backend_(backend), views_(graph.size()), wanted_(graph.size()), wants_rows_(graph.size()) {
    plan_.buffers.emplace_back();
  }

  Plan make() && {
    for (const Id output : graph_.outputs) {
      plan_.outputs.push_back(allocate(contiguous(next_buffer(), Type::f32, graph_[output].shape)));
      offer(output, plan_.outputs.back());
    }
    for (Id id = graph_.size(); id-- > 0;) {
      mark_rows(id);
      place_inputs(id);
    }
    for (Id id = 0; id < graph_.size(); ++id)
      std::visit([&](const auto& each) { emit(id, each); }, graph_[id].operation);
    for (std::size_t i = 0; i < plan_.outputs.size(); ++i) copy_unless_there(graph_.outputs[i], plan_.outputs[i]);
    return std::move(plan_);
  }

 private:
  int next_buffer() const { return static_cast<int>(plan_.buffers.size()); }

  View allocate(const View& view) {
    plan_.buffers.push_back({view.reach() * bytes_of(view.type)});
    return view;
  }

  View image_view(const Shape& shape) const {
    return channels_last(next_buffer(), Type::f16, shape, backend_.channel_multiple());
  }

  // Whether a permutation has moved the channels to the last dimension since the last layer, as heads do.
  bool has_channels_at_end(Id id) const {
    for (const Node* node = &graph_[id]; !node->inputs.empty(); node = &graph_[node->inputs[0]]) {
      if (takes_rows_as_pixels(*node) || is_attention(*node)) return true;
      if (node->as<Convolution>() != nullptr || node->as<Pool>() != nullptr || node->as<Fetch>() != nullptr) break;
      if (const auto* permute = node->as<Permute>())
        return permute->order.back() == 1 || permute->order.back() < std::ssize(permute->order) - 2;
    }
    return false;
  }

  View rows_view(const Shape& shape) const { return padded_rows(next_buffer(), shape, row_multiple()); }

  // Notes which of the node's inputs should have their last dimension innermost, since a transformer's layer reads
  // them.
  void mark_rows(Id id) {
    const Node& node = graph_[id];
    const bool passes_on = wants_rows_[id] && (node.as<FusedElementwise>() != nullptr || node.as<Reshape>() != nullptr);
    for (const Id input : node.inputs) {
      if (takes_rows_as_pixels(node) || (passes_on && graph_[input].shape.back() == node.shape.back()))
        wants_rows_[input] = true;
    }
  }

  // fp16 values come from convolutions and mostly go to others.
  View preferred_view(Id id) const {
    const Node& node = graph_[id];
    // The heads lie side by side, as the next layer reads them.
    if (const Shape& shape = node.shape; is_attention(node))
      return rows_view({shape[0], shape[2], shape[1], shape[3]}).permuted({0, 2, 1, 3});
    if (takes_rows_as_pixels(node) || (wants_rows_[id] && node.type == Type::f16)) return rows_view(node.shape);
    const bool is_like_image = node.type == Type::f16 && node.shape.size() >= 3 && node.shape.size() <= 4;
    if (is_like_image && !has_channels_at_end(id)) return image_view(node.shape);
    return contiguous(next_buffer(), node.type, node.shape);
  }

  Type stored(Type type) const { return type == Type::f16 ? backend_.activation_type() : type; }

  int row_multiple() const { return backend_.needs_channel_multiple() ? backend_.channel_multiple() : 1; }

  View as_activations(View view) const {
    if (stored(view.type) == stored(Type::f16)) view.type = Type::f16;
    return view;
  }

  bool is_image(const View& view) const { return as_activations(view).is_image(row_multiple()); }
  bool has_rows(const View& view) const { return as_activations(view).has_rows(row_multiple()); }
  bool has_pixel_rows(const View& view) const { return has_rows(view) && view.rows_as_pixels(); }

  bool is_placed(Id id) const { return views_[id].buffer >= 0; }

  const View& destination(Id id) {
    if (!is_placed(id)) views_[id] = allocate(preferred_view(id));
    return views_[id];
  }

  // Places the value in `view`, if the node that produces it can write there.
  bool place(Id id, const View& view) {
    const Node& node = graph_[id];
    if (is_placed(id) || stored(node.type) != stored(view.type)) return false;
    bool fits = node.as<Concat>() != nullptr || node.as<FusedElementwise>() != nullptr ||
                node.as<Reduce>() != nullptr || node.as<Resample>() != nullptr || node.as<Quantize>() != nullptr ||
                node.as<Fetch>() != nullptr;
    if (takes_rows_as_pixels(node)) {
      fits = has_pixel_rows(view);
    } else if (is_attention(node)) {
      fits = has_rows(view);
    } else if (node.as<Convolution>() != nullptr || node.as<Pool>() != nullptr) {
      fits = is_image(view);
    } else if (const auto* permute = node.as<Permute>()) {
      fits = place(node.inputs[0], view.permuted(inverse(permute->order)));
    } else if (node.as<Reshape>() != nullptr) {
      const std::optional<View> before = view.reshaped(graph_[node.inputs[0]].shape);
      fits = before && place(node.inputs[0], *before);
    }
    if (fits) views_[id] = view;
    return fits;
  }

  // A reshape that cannot be placed may turn out to need a copy, which can then go straight to `view`.
  void offer(Id id, const View& view) {
    if (!place(id, view) && stored(graph_[id].type) == stored(view.type)) wanted_[id] = view;
  }

  std::vector<View> parts_of(Id id, const Concat& concat) {
    std::vector<View> parts;
    std::int64_t start = 0;
    for (const Id input : graph_[id].inputs) {
      const std::int64_t length = graph_[input].shape[concat.dimension];
      parts.push_back(destination(id).sliced({concat.dimension, start}, length));
      start += length;
    }
    return parts;
  }

  void place_inputs(Id id) {
    const Node& node = graph_[id];
    if (const auto* concat = node.as<Concat>()) {
      const std::vector<View> parts = parts_of(id, *concat);
      for (std::size_t i = 0; i < parts.size(); ++i) offer(node.inputs[i], parts[i]);
    } else if (node.as<Reshape>() != nullptr && node.shape.size() <= 4) {
      // These can write in any order, so the reshaped value chooses.
      const Node& input = graph_[node.inputs[0]];
      const bool interleaves = input.as<Concat>() != nullptr && input.shape.size() > 4;
      if (input.as<FusedElementwise>() == nullptr && !interleaves) return;
      if (const View view = preferred_view(id); place(id, view)) allocate(view);
    }
  }

  View copied(const View& from, const View& to) {
    plan_.steps.push_back({FusedElementwise{}, {from}, to});
    return to;
  }

  void copy_unless_there(Id id, const View& to) {
    const View& from = views_[id];
    // Parts of one buffer never overlap, so the start tells them apart.
    if (from.buffer != to.buffer || from.offset != to.offset) copied(from, to);
  }

  View image(Id id) {
    const View& view = views_[id];
    return is_image(view) ? view : copied(view, allocate(image_view(view.shape)));
  }

  View rows(Id id) {
    const View& view = views_[id];
    return has_rows(view) ? view : copied(view, allocate(rows_view(view.shape)));
  }

  void emit_on_rows(Id id) {
    Step step{graph_[id].operation};
    for (const Id input : graph_[id].inputs) {
      const View& view = views_[input];
      const View fitting = has_pixel_rows(view) ? view : copied(view, allocate(rows_view(view.shape)));
      step.inputs.push_back(fitting.rows_as_pixels().value_or(View()));
    }
    step.output = destination(id).rows_as_pixels().value_or(View());
    plan_.steps.push_back(std::move(step));
  }

  const View& source(Id id) const { return views_[graph_[id].inputs[0]]; }

  void emit(Id id, const Input& /*input*/) {
    views_[id] = channels_last(kInputBuffer, Type::f16, graph_[id].shape, 1);
    plan_.buffers[kInputBuffer].bytes = views_[id].reach() * bytes_of(Type::f16);
  }

  void emit(Id id, const Constant& constant) {
    views_[id] = allocate(contiguous(next_buffer(), Type::f32, graph_[id].shape));
    plan_.buffers.back().constant = constant.values;
  }

  void emit(Id id, const Reshape& /*reshape*/) {
    if (is_placed(id)) return;
    const Node& node = graph_[id];
    if (const std::optional<View> view = source(id).reshaped(node.shape)) {
      views_[id] = *view;
      return;
    }
    // The last of these can take any shape.
    for (const View& view : {wanted_[id], preferred_view(id), contiguous(next_buffer(), node.type, node.shape)}) {
      const std::optional<View> before = view.buffer < 0 ? std::nullopt : view.reshaped(source(id).shape);
      if (!before) continue;
      views_[id] = view.buffer == next_buffer() ? allocate(view) : view;
      copied(source(id), *before);
      return;
    }
  }

  void emit(Id id, const Expand& /*expand*/) { views_[id] = source(id).broadcast(graph_[id].shape); }
  void emit(Id id, const Permute& permute) { views_[id] = source(id).permuted(permute.order); }
  void emit(Id id, const Slice& slice) { views_[id] = source(id).sliced(slice, graph_[id].shape[slice.dimension]); }

  void emit(Id id, const Concat& concat) {
    const std::vector<View> parts = parts_of(id, concat);
    for (std::size_t i = 0; i < parts.size(); ++i) copy_unless_there(graph_[id].inputs[i], parts[i]);
  }

  void emit(Id id, const FusedElementwise& fused) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) inputs.push_back(views_[input].broadcast(graph_[id].shape));
    plan_.steps.push_back({fused, inputs, destination(id)});
  }

  void emit(Id id, const Convolution& layer) {
    if (layer.is_linear) return emit_on_rows(id);
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) {
      const View& view = views_[input];
      inputs.push_back(is_packed_pictures(view) && backend_.reads_packed_pictures(layer, view.shape) ? view
                                                                                                     : image(input));
    }
    plan_.steps.push_back({layer, inputs, destination(id)});
  }

  void emit(Id id, const Pool& pool) {
    const View input = image(graph_[id].inputs[0]);
    plan_.steps.push_back({pool, {input}, destination(id)});
  }

  void emit(Id id, const LayerNorm& /*norm*/) { emit_on_rows(id); }

  void emit(Id id, const Attention& attention) {
    const std::vector<Id>& from = graph_[id].inputs;
    std::vector<View> inputs{rows(from[0]), rows(from[1]), rows(from[2])};
    Shape scores = graph_[id].shape;
    scores[3] = inputs[1].shape[2];
    if (from.size() > 3) inputs.push_back(views_[from[3]].broadcast(scores));
    plan_.steps.push_back({attention, inputs, destination(id)});
  }

  void emit(Id id, const DeformableAttention& attention) {
    const std::vector<Id>& from = graph_[id].inputs;
    std::vector<View> inputs{rows(from[0]), views_[from[1]], views_[from[2]]};
    if (from.size() > 3) inputs.push_back(rows(from[3]));
    plan_.steps.push_back({attention, inputs, destination(id)});
  }

  template <class Part>
    requires std::same_as<Part, Product> || std::same_as<Part, GridSample>
  static void emit(Id /*id*/, const Part& /*part*/) {
    throw std::logic_error("A plan has a part of attention that no kernel runs");
  }

  void emit(Id id, const Reduce& reduce) { plan_.steps.push_back({reduce, {source(id)}, destination(id)}); }
  void emit(Id id, const Resample& resample) { plan_.steps.push_back({resample, {source(id)}, destination(id)}); }
  void emit(Id id, const Fetch& fetch) { plan_.steps.push_back({fetch, {}, destination(id)}); }

  void emit(Id id, const Range& range) { plan_.steps.push_back({range, {source(id)}, destination(id)}); }

  void emit(Id id, const Quantize& quantize) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) inputs.push_back(views_[input]);
    plan_.steps.push_back({quantize, inputs, destination(id)});
  }

  void emit(Id id, const FallbackSubgraph& subgraph) {
    std::vector<View> inputs;
    for (const Id input : graph_[id].inputs) inputs.push_back(views_[input]);
    plan_.steps.push_back({subgraph, inputs, {}});
  }

  const Graph& graph_;
  const KernelBackend& backend_;
  std::vector<View> views_;
  std::vector<View> wanted_;
  std::vector<bool> wants_rows_;
  Plan plan_;
};

void store_all_in_fp32(Plan& plan) {
  const auto to_fp32 = [&](View& view) {
    if (view.buffer < 0) return;
    view.type = Type::f32;
    std::int64_t& bytes = plan.buffers[view.buffer].bytes;
    bytes = std::max(bytes, view.reach() * bytes_of(view.type));
  };
  for (Step& step : plan.steps) {
    std::ranges::for_each(step.inputs, to_fp32);
    to_fp32(step.output);
  }
}

}  // namespace

bool is_packed_pictures(const View& view) {
  return view.buffer == kInputBuffer && view.offset == 0 && view.shape.size() == 4 && view.shape[1] == 3 &&
         view.strides == channels_last(kInputBuffer, view.type, view.shape, 1).strides;
}

Plan lay_out(const Graph& graph, const KernelBackend& backend) {
  Plan plan = Layout(graph, backend).make();
  if (backend.activation_type() == Type::f32) store_all_in_fp32(plan);
  return plan;
}

Plan compile(Graph graph, const KernelBackend& backend) {
  Plan plan = lay_out(fuse_nodes(fuse_quantization(std::move(graph)), backend), backend);
  share_memory(plan);
  return plan;
}

}  // namespace gsttorch::plan
