// Walks the graph once for a given batch size. Sizes and constants are worked out on the way, operators that a plan
// knows become its nodes, and the others go to a fallback subgraph.
#include "engine/compiler/lowering.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <mutex>

#include "engine/backends/libtorch/fallback_subgraphs.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/backends/libtorch/samples.hpp"
#include "engine/compiler/operators.hpp"

namespace gsttorch {
namespace {

namespace jit = torch::jit;

// What a value of the TorchScript graph has become.
struct Meaning {
  enum class Kind : std::uint8_t { constant, planned, parts, foreign };

  Kind kind = Kind::constant;
  c10::TypePtr type;
  std::optional<c10::IValue> value;  // A constant, or what a foreign value is for a blank input, if its shape is fixed.
  plan::Id id = 0;
  std::vector<Meaning> parts;  // Of a list or a tuple.
  Value* result = nullptr;     // In its fallback subgraph.
};
using enum Meaning::Kind;

struct NeedsLibTorch : std::exception {};

// All that is the same for every batch size.
struct Source {
  Target target;
  TorchScriptGraph script;
  bool allows_fallbacks = false;
  std::unordered_set<const Value*> written;
  std::unordered_set<const Node*> before_a_convolution;
  // The tensor is held so that its address stays its own.
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, plan::Weights>> weights;
};

bool is_tensor(const Value* value) {
  return value->type()->isSubtypeOf(*c10::TensorType::get());
}

class Walk {
 public:
  Walk(Source& source, int batch)
      : source_(source),
        batch_(std::max(batch, source.target.least_batch)),
        device_(torch_device(source.target.device)),
        narrow_(torch_type(source.target.precision)),
        fallbacks_(std::make_shared<TorchFallbacks>(graph_, device_)) {}

  Lowered lower(std::vector<Shape> shapes) {
    Graph& script = *source_.script.graph;
    for (std::size_t i = 0; i < script.inputs().size(); ++i)
      define(script.inputs()[i], {.value = source_.script.inputs.at(i)});
    define(script.inputs()[1], {.kind = planned, .id = add_input()});
    if (source_.written.contains(script.inputs()[1])) throw NeedsLibTorch();
    lower_block(*script.block());
    for (Shape& shape : shapes) shape[0] = batch_;
    add_outputs(meanings_.at(script.outputs()[0]), shapes);
    fallbacks_->compile();
    return {std::move(graph_), fallbacks_->empty() ? nullptr : fallbacks_, coverage_};
  }

 private:
  bool is_wide(at::ScalarType type) const { return type == at::kFloat && type != narrow_; }

  plan::Id add_input() {
    Shape shape{batch_, 3, source_.target.input.height, source_.target.input.width};
    const plan::Id pictures = graph_.add({plan::Input{}, {}, shape});
    shape[1] = 1;
    return source_.target.preprocessing.grey ? graph_.add({plan::Slice{1}, {pictures}, shape}) : pictures;
  }

  void add_outputs(const Meaning& returned, const std::vector<Shape>& shapes) {
    if (!collect_outputs(returned)) {
      need_fallbacks();
      graph_.outputs = fallbacks_->fetch_outputs(in_subgraph(returned), shapes);
    }
    std::ranges::stable_partition(graph_.outputs, [&](plan::Id id) { return graph_[id].shape.size() == 3; });
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      if (i >= graph_.outputs.size() || graph_[graph_.outputs[i]].shape != shapes[i]) throw changed_shape_error();
    }
    graph_.outputs.resize(shapes.size());
  }

  bool collect_outputs(const Meaning& returned) {
    if (returned.kind == planned) graph_.outputs.push_back(returned.id);
    return returned.kind == planned ||
           (returned.kind == parts &&
            std::ranges::all_of(returned.parts, [&](const Meaning& part) { return collect_outputs(part); }));
  }

  void define(const Value* value, Meaning meaning) {
    meaning.type = value->type();
    meanings_.insert_or_assign(value, std::move(meaning));
  }

  void define_all(Node* node, const std::vector<Meaning>& results) {
    for (std::size_t i = 0; i < node->outputs().size(); ++i) define(node->output(i), results.at(i));
  }

  void lower_block(jit::Block& block) {
    for (Node* node : block.nodes()) {
      const auto is_written = [&](const Value* value) { return source_.written.contains(value); };
      const bool changes =
          std::ranges::any_of(node->inputs(), is_written) || std::ranges::any_of(node->outputs(), is_written);
      if (!take_branch(node) && !answer_query(node) && (changes || !(fold(node) || regroup(node) || add_to_plan(node))))
        add_to_subgraph(node);
    }
  }

  std::vector<Meaning> meanings_of(c10::ArrayRef<Value*> values) const {
    std::vector<Meaning> all;
    for (const Value* value : values) all.push_back(meanings_.at(value));
    return all;
  }

  // A tensor of the right shape, type and device, but with no memory to speak of.
  std::optional<c10::IValue> sample_of(const Meaning& meaning, bool dense = false) const {
    if (meaning.kind == planned) {
      const plan::Node& node = graph_[meaning.id];
      const auto options = at::TensorOptions(device_).dtype(node.wide ? at::kFloat : narrow_);
      return dense ? at::zeros(node.shape, options) : at::empty({}, options).expand(node.shape);
    }
    if (meaning.kind != parts) return meaning.value;
    const std::optional<jit::Stack> all = samples_of(meaning.parts, dense);
    if (!all) return std::nullopt;
    if (meaning.type->kind() == c10::TypeKind::TupleType) return c10::ivalue::Tuple::create(*all);
    c10::impl::GenericList list(meaning.type->containedType(0));
    for (const c10::IValue& part : *all) list.push_back(part);
    return list;
  }

  std::optional<jit::Stack> samples_of(const std::vector<Meaning>& meanings, bool dense) const {
    jit::Stack samples;
    for (const Meaning& meaning : meanings) {
      std::optional<c10::IValue> sample = sample_of(meaning, dense);
      if (!sample) return std::nullopt;
      samples.push_back(std::move(*sample));
    }
    return samples;
  }

  bool define_by_running(Node* node) {
    const std::optional<jit::Stack> inputs = samples_of(meanings_of(node->inputs()), false);
    if (!inputs) return false;
    const jit::Stack results = evaluate(node, *inputs);
    for (std::size_t i = 0; i < results.size(); ++i) define(node->output(i), {.value = results[i]});
    return true;
  }

  bool take_branch(Node* node) {
    if (node->kind() != c10::prim::If) return false;
    const Meaning& condition = meanings_.at(node->input(0));
    if (condition.kind != constant || !condition.value) return false;
    jit::Block& taken = *node->blocks()[condition.value->toBool() ? 0 : 1];
    lower_block(taken);
    define_all(node, meanings_of(taken.outputs()));
    return true;
  }

  bool answer_query(Node* node) {
    return is_one_of(node, {"aten::size", "aten::dim", "aten::numel", "prim::device", "prim::dtype",
                            "aten::is_floating_point"}) &&
           !source_.written.contains(node->output()) && define_by_running(node);
  }

  bool fold(Node* node) {
    if (node->kind() == c10::prim::Constant) {
      define(node->output(), {.value = jit::toIValue(node->output())});
      return true;
    }
    const auto is_constant = [&](const Value* value) { return meanings_.at(value).kind == constant; };
    return node->blocks().empty() && !node->hasSideEffects() && !node->isNondeterministic() &&
           std::ranges::all_of(node->inputs(), is_constant) && define_by_running(node);
  }

  bool regroup(Node* node) {
    const std::vector<Meaning> inputs = meanings_of(node->inputs());
    if (is_one_of(node, {"prim::ListConstruct", "prim::TupleConstruct"})) {
      define(node->output(), {.kind = parts, .parts = inputs});
      return true;
    }
    if (!is_one_of(node, {"prim::ListUnpack", "prim::TupleUnpack"}) || inputs[0].kind != parts) return false;
    define_all(node, inputs[0].parts);
    return true;
  }

  plan::Argument add_constant(const at::Tensor& tensor) {
    if (!tensor.defined()) return {};
    if (tensor.dim() == 0) return tensor.item<double>();
    auto& [held, weights] = source_.weights[tensor.unsafeGetTensorImpl()];
    if (!weights) weights = std::make_shared<PlainTensor>(plain((held = tensor).to(at::kCPU, at::kFloat).contiguous()));
    return plan::Tensor{
        graph_.add({plan::Constant{weights}, {}, weights->shape, plan::Type::f32, is_wide(tensor.scalar_type())})};
  }

  plan::Argument argument_for(const c10::IValue& value) {
    if (value.isNone()) return {};
    if (value.isTensor()) return add_constant(value.toTensor());
    if (value.isBool() || value.isInt()) return value.isBool() ? std::int64_t{value.toBool()} : value.toInt();
    if (value.isDouble()) return value.toDouble();
    if (value.isIntList()) return value.toIntVector();
    return value.isDoubleList() ? plan::Argument(value.toDoubleVector()) : plan::Unreadable{};
  }

  plan::Argument argument_for(const Meaning& meaning) {
    if (meaning.kind == planned) return plan::Tensor{meaning.id};
    if (meaning.kind != parts)
      return meaning.kind == constant && meaning.value ? argument_for(*meaning.value) : plan::Unreadable{};
    std::vector<plan::Tensor> tensors;
    for (const Meaning& part : meaning.parts) {
      const plan::Argument each = argument_for(part);
      if (!std::holds_alternative<plan::Tensor>(each)) return plan::Unreadable{};
      tensors.push_back(std::get<plan::Tensor>(each));
    }
    return tensors;
  }

  bool add_cast(Node* node, const std::vector<Meaning>& inputs) {
    std::optional<jit::Stack> samples = samples_of(inputs, false);
    if (inputs[0].kind != planned || !samples) return false;
    samples->at(0) = at::empty({0}, samples->at(0).toTensor().options());
    const at::ScalarType type = evaluate(node, *samples).at(0).toTensor().scalar_type();
    if (type != at::kFloat && type != narrow_) return false;
    define(node->output(), {.kind = planned, .id = plan::add_cast(graph_, inputs[0].id, is_wide(type))});
    return true;
  }

  // Only a convolution is worth a copy from LibTorch's memory.
  void bring_into_plan(Meaning& input) {
    if (input.kind != foreign || !input.value || input.value->toTensor().scalar_type() != narrow_) return;
    input = {.kind = planned,
             .id = fallbacks_->fetch(input.result, input.value->toTensor().sizes().vec(), plan::Type::f16)};
  }

  bool add_to_plan(Node* node) {
    std::vector<Meaning> inputs = meanings_of(node->inputs());
    if (is_one_of(node, {"aten::to", "aten::type_as"})) return add_cast(node, inputs);
    const std::string_view name = node->kind().toQualString();
    const auto is_foreign = [](const Meaning& input) { return input.kind == foreign; };
    if (!plan::knows_operator(name)) return false;
    if (is_convolution(node)) bring_into_plan(inputs[0]);
    if (std::ranges::any_of(inputs, is_foreign)) return false;
    std::vector<plan::Argument> arguments;
    arguments.reserve(inputs.size());
    for (const Meaning& input : inputs) arguments.push_back(argument_for(input));
    const std::optional<plan::Argument> result = plan::add_operator(graph_, name, arguments);
    if (!result) return false;

    if (const auto* list = std::get_if<std::vector<plan::Tensor>>(&*result)) {
      Meaning all{.kind = parts};
      for (const auto [id] : *list) all.parts.push_back({.kind = planned, .type = c10::TensorType::get(), .id = id});
      define(node->output(), all);
    } else {
      define(node->output(), {.kind = planned, .id = std::get<plan::Tensor>(*result).id});
    }
    ++coverage_.planned;
    return true;
  }

  void need_fallbacks() const {
    if (!source_.allows_fallbacks) throw NeedsLibTorch();
  }

  Value* in_subgraph(const Meaning& meaning) {
    if (meaning.kind == planned) return fallbacks_->take(meaning.id);
    if (meaning.kind == foreign) return fallbacks_->take(meaning.result);
    if (meaning.kind == constant) return fallbacks_->take(meaning.value.value_or(c10::IValue()), meaning.type);
    std::vector<Value*> members;
    members.reserve(meaning.parts.size());
    for (const Meaning& part : meaning.parts) members.push_back(in_subgraph(part));
    Graph& subgraph = fallbacks_->open();
    const bool is_tuple = meaning.type->kind() == c10::TypeKind::TupleType;
    return subgraph
        .insertNode(is_tuple ? subgraph.createTuple(members)
                             : subgraph.createList(meaning.type->containedType(0), members))
        ->output();
  }

  void add_to_subgraph(Node* node) {
    need_fallbacks();
    Graph& subgraph = fallbacks_->open();
    Node* copy =
        subgraph.insertNode(subgraph.createClone(node, [&](Value* input) { return in_subgraph(meanings_.at(input)); }));
    // A later convolution needs to know the shapes.
    const bool samples = source_.before_a_convolution.contains(node) && node->blocks().empty();
    const std::optional<jit::Stack> inputs = samples ? samples_of(meanings_of(node->inputs()), true) : std::nullopt;
    const jit::Stack results = inputs ? sample_results(node, *inputs) : jit::Stack();
    for (std::size_t i = 0; i < node->outputs().size(); ++i) {
      const bool is_sample =
          !results.empty() && (results[i].isTensor() || results[i].isTensorList() || results[i].isTuple());
      define(
          node->output(i),
          {.kind = foreign, .value = is_sample ? std::optional(results[i]) : std::nullopt, .result = copy->output(i)});
    }
    if (node->kind().is_aten() && node->kind() != c10::aten::to && std::ranges::any_of(node->outputs(), is_tensor))
      ++coverage_.left;
    if (is_plain_convolution(node)) coverage_.leaves_convolutions = true;
    forget_samples(node);
  }

  // Together they would take more memory than running the model does.
  void forget_samples(const Node* node) {
    for (const Value* input : node->inputs()) {
      Meaning& meaning = meanings_.at(input);
      if (meaning.kind == foreign && std::ranges::none_of(input->uses(), [&](const jit::Use& use) {
            return use.user != node && use.user->isAfter(node);
          }))
        meaning.value.reset();
    }
  }

  Source& source_;
  int batch_;
  at::Device device_;
  at::ScalarType narrow_;  // That of every value that is not wide. If it is fp32, none is.
  plan::Graph graph_;
  std::shared_ptr<TorchFallbacks> fallbacks_;
  std::unordered_map<const Value*, Meaning> meanings_;
  Coverage coverage_;
};

class TorchLowerer final : public Lowerer {
 public:
  TorchLowerer(TorchScriptGraph script, const Target& target, bool allows_fallbacks)
      : source_{target, std::move(script), allows_fallbacks} {
    Graph& graph = *source_.script.graph;
    avoid_aliases(graph);
    const c10::InferenceMode no_autograd;
    move_to(graph, torch_device(target.device));
    lower_precision(graph, torch_type(target.precision), true);
    jit::EliminateDeadCode(source_.script.graph);  // Frees the weights at fp32.
    source_.written = written_values(graph);
    std::vector<Node*> nodes = all_nodes(graph.block());
    while (!nodes.empty() && !is_convolution(nodes.back())) nodes.pop_back();
    source_.before_a_convolution = {nodes.begin(), nodes.end()};
  }

  std::optional<Lowered> lower(int batch, const std::vector<Shape>& shapes) const override {
    const std::scoped_lock lock(mutex_);
    const c10::InferenceMode no_autograd;
    try {
      Lowered lowered = Walk(source_, batch).lower(shapes);
      const auto convolves = [](const plan::Node& node) { return node.as<plan::Convolution>() != nullptr; };
      return std::ranges::any_of(lowered.graph.nodes, convolves) ? std::optional(std::move(lowered)) : std::nullopt;
    } catch (const NeedsLibTorch&) {
      return std::nullopt;
    }
  }

 private:
  mutable std::mutex mutex_;
  mutable Source source_;
};

}  // namespace

std::unique_ptr<Lowerer> make_lowerer(const Program& program, Precision precision,
                                      const std::optional<Device>& fallbacks_on) {
  std::optional<TorchScriptGraph> script = program.copy_of_graph();
  if (!script) return nullptr;
  Target target = program.target();
  target.precision = precision;
  target.device = fallbacks_on.value_or(Device{});
  return std::make_unique<TorchLowerer>(std::move(*script), target, fallbacks_on.has_value());
}

}  // namespace gsttorch
