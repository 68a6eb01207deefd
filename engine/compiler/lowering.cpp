// The partitioner goes through the network once for a given batch size. It folds sizes and constants on the way.
// Operators that the back end supports become nodes of the plan, and the others go to a fallback subgraph.
#include "engine/compiler/lowering.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "engine/compiler/fallback_subgraphs.hpp"
#include "engine/compiler/operators.hpp"
#include "engine/compiler/patterns.hpp"
#include "engine/compiler/picture_loop.hpp"
#include "engine/core/log.hpp"

namespace gsttorch {

// What a value of the network has become.
struct Lowerer::Binding {
  enum class Kind : std::uint8_t { constant, planned, container, fallback };

  Kind kind = Kind::constant;
  ir::Type type;
  // A constant's value. For a value that LibTorch computes, a placeholder if its shape is known.
  std::optional<ir::Constant> value;
  bool is_folded = false;  // A constant that may have been made for this batch size.
  plan::Id planned = 0;
  plan::FallbackValue result;
  // A list or a tuple is only built if LibTorch needs it.
  std::vector<Binding> elements;
  ir::OperatorPtr pack;

  bool is_constant() const { return kind == Kind::constant; }
  bool is_planned() const { return kind == Kind::planned; }
  bool is_container() const { return kind == Kind::container; }
  bool is_fallback() const { return kind == Kind::fallback; }
};

namespace {

// Ends a lowering that cannot give a plan.
struct NoPlan : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Only a layer gains enough to pay for a copy of its one input from LibTorch's memory.
bool is_layer(const ir::Graph& network, const ir::Node& node) {
  return ir::is_convolution(node) || (node.is("aten::linear") && ir::is_layer_product(network, node));
}

void log_coverage(const Lowered& lowered, std::string_view kernels, std::string_view fallback) {
  const Log log(LogTopic::model);
  const Coverage& coverage = lowered.coverage;
  log.info("The ", kernels, " back end takes ", coverage.planned, " of ", coverage.planned + coverage.left,
           " operators. Fallback subgraphs: ",
           std::ranges::count_if(lowered.graph.nodes, &plan::Node::as<plan::FallbackSubgraph>));
  std::map<LeftOperator, int> counts;
  for (const LeftOperator& left : lowered.left) ++counts[left];
  for (const auto& [left, count] : counts)
    log.debug("Left to ", fallback, ": ", count, " x ", left.name, ", since ", left.reason);
}

}  // namespace

class Lowerer::Partitioner {
 public:
  Partitioner(const Lowerer& owner, int batch)
      : owner_(owner),
        network_(owner.network_),
        libtorch_(*owner.fallback_),
        batch_(std::max(batch, owner.input_.least_batch)),
        activation_type_(owner.kernels_->activation_type() == plan::Type::f16 ? ir::DataType::fp16
                                                                              : ir::DataType::fp32),
        fallbacks_(lowered_.graph, libtorch_.cast_to_fp32()) {
    bindings_.reserve(network_.values.size());
    for (const ir::Value& value : network_.values) bindings_.push_back({.type = value.type, .value = value.constant});
  }

  // Gives nothing if it has taken on what only LibTorch can do: a part of attention outside any, or a write. The next
  // try knows better.
  std::optional<Lowered> run(std::vector<Shape> shapes) && {
    const ir::ValueId pictures = network_.body.inputs.at(0);
    if (owner_.writes_.is_written(pictures)) throw NoPlan("the network writes to its input");
    bind(pictures, bound_to_plan(add_input()));
    lower_block(network_.body);
    for (Shape& shape : shapes) shape[0] = batch_;
    add_outputs(shapes);
    plan::FallbackProgram program = std::move(fallbacks_).finish();
    const bool has_stray_parts = find_parts_outside_attention();
    if (!owner_.writes_.finish() || has_stray_parts) return std::nullopt;
    if (std::ranges::none_of(graph().nodes, &plan::Node::as<plan::Convolution>))
      throw NoPlan("it would have no convolution");
    if (!program.subgraphs.empty()) lowered_.fallbacks = libtorch_.compile(std::move(program));
    return std::move(lowered_);
  }

 private:
  using Constants = std::vector<ir::Constant>;

  static Binding bound_to_plan(plan::Id id) { return {.kind = Binding::Kind::planned, .planned = id}; }

  plan::Graph& graph() { return lowered_.graph; }

  // On a back end whose activations are all fp32, no value needs to be marked.
  bool needs_fp32(ir::DataType type) const { return type == ir::DataType::fp32 && type != activation_type_; }

  plan::Id add_input() {
    Shape shape{batch_, 3, owner_.input_.size.height, owner_.input_.size.width};
    const plan::Id pictures = graph().add({plan::Input{}, {}, shape});
    shape[1] = 1;
    return owner_.input_.is_grey ? graph().add({plan::Slice{1}, {pictures}, shape}) : pictures;
  }

  // The outputs come in the order that Program gives them: those of three dimensions first.
  void add_outputs(const std::vector<Shape>& shapes) {
    const Binding returned{.kind = Binding::Kind::container,
                           .type = {ir::Type::Kind::tuple},
                           .elements = bindings_of(network_.body.outputs),
                           .pack = libtorch_.pack_tuple()};
    std::vector<plan::Id>& outputs = graph().outputs;
    if (!collect_planned(returned, outputs)) {
      require_fallback("an output");
      const plan::FallbackValue all = pack_in_subgraph(returned);
      outputs.clear();
      for (const Shape& shape : shapes)
        outputs.push_back(fallbacks_.fetch(all, static_cast<int>(outputs.size()), shape, plan::Type::f32));
    }
    std::ranges::stable_partition(outputs, [&](plan::Id id) { return graph()[id].shape.size() == 3; });
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      if (i >= outputs.size() || graph()[outputs[i]].shape != shapes[i]) throw changed_shape_error();
    }
    outputs.resize(shapes.size());
  }

  bool find_parts_outside_attention() {
    std::vector<bool> is_read(graph().size());
    for (const plan::Id output : graph().outputs) is_read[output] = true;
    bool found = false;
    for (plan::Id id = graph().size(); id-- > 0;) {
      if (!is_read[id] && graph()[id].as<plan::FallbackSubgraph>() == nullptr) continue;
      for (const plan::Id input : graph()[id].inputs) is_read[input] = true;
      if (const auto part = attention_parts_.find(id); part != attention_parts_.end()) {
        owner_.outside_attention_.insert(part->second);
        found = true;
      }
    }
    return found;
  }

  // False unless all that it holds is planned.
  static bool collect_planned(const Binding& binding, std::vector<plan::Id>& ids) {
    if (binding.is_planned()) ids.push_back(binding.planned);
    if (!binding.is_container()) return binding.is_planned();
    return std::ranges::all_of(binding.elements, [&](const Binding& each) { return collect_planned(each, ids); });
  }

  void bind(ir::ValueId value, Binding binding) {
    binding.type = network_.values.at(value).type;
    bindings_.at(value) = std::move(binding);
  }

  void bind_outputs(const ir::Node& node, const std::vector<Binding>& results) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i) bind(node.outputs[i], results.at(i));
  }

  std::vector<Binding> bindings_of(const std::vector<ir::ValueId>& values) const {
    std::vector<Binding> all;
    all.reserve(values.size());
    for (const ir::ValueId value : values) all.push_back(bindings_.at(value));
    return all;
  }

  void lower_block(const ir::Block& block) {
    for (const ir::Node& node : block.nodes) {
      if (inline_branch(node) || lower_batching(node) || fold_query(node) || fold(node)) continue;
      if (owner_.writes_.touches(node) && !reads_settled_constants(node)) {
        add_to_subgraph(node, "it touches a tensor or a list that is changed in place");
      } else if (!track_container(node)) {
        if (const plan::Support planned = add_to_plan(node); !planned) add_to_subgraph(node, planned.obstacle);
      }
    }
  }

  // Whether all that it has to do with values that are changed in place is to read folded ones.
  bool reads_settled_constants(const ir::Node& node) {
    std::vector<ir::ValueId> written = node.inputs;
    std::erase_if(written, [&](ir::ValueId value) { return !owner_.writes_.is_written(value); });
    const auto is_settled = [&](ir::ValueId value) {
      return bindings_.at(value).is_folded && owner_.writes_.is_settled(node, value);
    };
    if (written.empty() || !std::ranges::all_of(written, is_settled)) return false;
    for (const ir::ValueId value : written) owner_.writes_.note_use(node, value);
    return true;
  }

  // What the batching pass has added. None of it is left in a plan for one picture.

  bool lower_batching(const ir::Node& node) {
    if (node.is(ir::kBatchSize)) {
      bind(node.outputs.at(0), {.value = std::int64_t{batch_}});
    } else if (node.is(ir::kAppended)) {
      Binding list{.kind = Binding::Kind::container,
                   .elements = bindings_.at(node.inputs.at(0)).elements,
                   .pack = libtorch_.pack_tensor_list()};
      list.elements.push_back(bindings_.at(node.inputs.at(1)));
      bind(node.outputs.at(0), std::move(list));
    } else if (node.is("prim::Loop") && comes_from(node.inputs.at(0), ir::kBatchSize)) {
      unroll(node);
    } else if (batch_ == 1 && node.is("aten::narrow") && picture_ == node.inputs.at(2)) {
      bind(node.outputs.at(0), bindings_.at(node.inputs[0]));
    } else if (batch_ == 1 && node.is("aten::cat") && collected_.contains(node.inputs.at(0))) {
      bind(node.outputs.at(0), bindings_.at(node.inputs[0]).elements.at(0));
    } else {
      return false;
    }
    return true;
  }

  bool comes_from(ir::ValueId value, std::string_view name) const {
    const ir::Node* producer = owner_.uses_.producer(value);
    return producer != nullptr && producer->is(name);
  }

  // Unrolled, its operators have known shapes, so the plan can resume after it.
  void unroll(const ir::Node& loop) {
    const ir::Block& body = loop.blocks.at(0);
    std::vector<Binding> lists = bindings_of({loop.inputs.begin() + 2, loop.inputs.end()});
    picture_ = body.inputs.at(0);
    for (int picture = 0; picture < batch_; ++picture) {
      runs_again_ = picture + 1 < batch_;
      bind(body.inputs[0], {.value = std::int64_t{picture}});
      for (std::size_t i = 0; i < lists.size(); ++i) bind(body.inputs.at(i + 1), std::move(lists[i]));
      lower_block(body);
      lists = bindings_of({body.outputs.begin() + 1, body.outputs.end()});
    }
    bind_outputs(loop, lists);
    collected_.insert(loop.outputs.begin(), loop.outputs.end());
  }

  // Constant folding and shape inference.

  std::optional<ir::Constant> placeholder_for(const Binding& binding, bool dense) {
    if (binding.is_planned()) {
      const plan::Node& node = graph()[binding.planned];
      return libtorch_.placeholder(node.shape, node.is_fp32 ? ir::DataType::fp32 : activation_type_, dense);
    }
    if (!binding.is_container()) return binding.value;
    const std::optional<Constants> elements = placeholders_for(binding.elements, dense);
    return elements ? std::optional(libtorch_.evaluate(*binding.pack, *elements).at(0)) : std::nullopt;
  }

  std::optional<Constants> placeholders_for(const std::vector<Binding>& bindings, bool dense) {
    Constants all;
    for (const Binding& binding : bindings) {
      std::optional<ir::Constant> placeholder = placeholder_for(binding, dense);
      if (!placeholder) return std::nullopt;
      all.push_back(std::move(*placeholder));
    }
    return all;
  }

  bool bind_by_evaluating(const ir::Node& node) {
    const std::optional<Constants> inputs = placeholders_for(bindings_of(node.inputs), false);
    if (!inputs) return false;
    const Constants results = libtorch_.evaluate(*node.op, *inputs);
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      bind(node.outputs[i], {.value = results.at(i), .is_folded = true});
    return true;
  }

  bool inline_branch(const ir::Node& node) {
    if (!node.is("prim::If")) return false;
    const Binding& condition = bindings_.at(node.inputs.at(0));
    if (!condition.is_constant() || !condition.value) return false;
    const ir::Block& taken = node.blocks.at(std::get<bool>(*condition.value) ? 0 : 1);
    lower_block(taken);
    bind_outputs(node, bindings_of(taken.outputs));
    return true;
  }

  // These read no values, so a placeholder answers them.
  bool fold_query(const ir::Node& node) {
    return node.is_one_of(
               {"aten::size", "aten::dim", "aten::numel", "prim::device", "prim::dtype", "aten::is_floating_point"}) &&
           !owner_.writes_.is_written(node.outputs.at(0)) && bind_by_evaluating(node);
  }

  bool fold(const ir::Node& node) {
    const auto is_constant = [&](ir::ValueId value) { return bindings_.at(value).is_constant(); };
    return node.blocks.empty() && !node.op->has_side_effects && !node.op->is_nondeterministic &&
           std::ranges::all_of(node.inputs, is_constant) && owner_.writes_.may_fold(node) && bind_by_evaluating(node);
  }

  bool track_container(const ir::Node& node) {
    if (node.is_one_of({"prim::ListConstruct", "prim::TupleConstruct"})) {
      bind(node.outputs.at(0),
           {.kind = Binding::Kind::container, .elements = bindings_of(node.inputs), .pack = node.op});
      return true;
    }
    if (!node.is_one_of({"prim::ListUnpack", "prim::TupleUnpack"})) return false;
    const Binding& container = bindings_.at(node.inputs.at(0));
    if (container.is_container()) bind_outputs(node, container.elements);
    return container.is_container();
  }

  // Operators that become nodes of the plan.

  plan::Argument argument_for(const ir::TensorConstant& tensor) {
    if (tensor.shape.empty()) return libtorch_.scalar_of(tensor);
    return plan::Tensor{graph().add(
        {plan::Constant{libtorch_.weights_of(tensor)}, {}, tensor.shape, plan::Type::f32, needs_fp32(tensor.type)})};
  }

  // A constant that has been repeated for each picture is held once.
  plan::Argument argument_for_batch(const ir::TensorConstant& tensor) {
    const std::optional<ir::TensorConstant> one = libtorch_.repeated_part(tensor);
    if (!one) return argument_for(tensor);
    const plan::Id id = std::get<plan::Tensor>(argument_for(*one)).id;
    return plan::Tensor{graph().add({plan::Expand{}, {id}, tensor.shape, graph()[id].type, graph()[id].is_fp32})};
  }

  plan::Argument argument_for(const ir::Constant& constant) {
    if (std::holds_alternative<ir::None>(constant)) return {};
    if (const auto* tensor = std::get_if<ir::TensorConstant>(&constant)) return argument_for(*tensor);
    if (const auto* flag = std::get_if<bool>(&constant)) return std::int64_t{*flag ? 1 : 0};
    if (const auto* integer = std::get_if<std::int64_t>(&constant)) return *integer;
    if (const auto* real = std::get_if<double>(&constant)) return *real;
    if (const auto* integers = std::get_if<Shape>(&constant)) return *integers;
    if (const auto* reals = std::get_if<std::vector<double>>(&constant)) return *reals;
    if (const auto* text = std::get_if<std::string>(&constant)) return *text;
    return plan::Unreadable{};
  }

  // A layer's weights must stay plain constants.
  plan::Argument argument_for(const Binding& binding, bool is_layer = false) {
    if (binding.is_planned()) return plan::Tensor{binding.planned};
    if (binding.is_constant() && binding.value) {
      const auto* tensor = std::get_if<ir::TensorConstant>(&*binding.value);
      const bool may_repeat = tensor != nullptr && binding.is_folded && batch_ > 1 && tensor->shape.size() > 2 &&
                              tensor->shape[0] == batch_;
      return may_repeat && !is_layer ? argument_for_batch(*tensor) : argument_for(*binding.value);
    }
    if (!binding.is_container()) return plan::Unreadable{};
    std::vector<plan::Tensor> tensors;
    for (const Binding& element : binding.elements) {
      const plan::Argument each = argument_for(element);
      if (!std::holds_alternative<plan::Tensor>(each)) return plan::Unreadable{};
      tensors.push_back(std::get<plan::Tensor>(each));
    }
    return tensors;
  }

  // Casts have many overloads, so LibTorch tells the type by casting an empty tensor.
  plan::Support add_cast(const ir::Node& node, const std::vector<Binding>& inputs) {
    std::optional<Constants> placeholders = placeholders_for(inputs, false);
    if (!inputs.at(0).is_planned() || !placeholders) return {kReadsFallback};
    placeholders->at(0) = libtorch_.placeholder({0}, std::get<ir::TensorConstant>(placeholders->at(0)).type, true);
    const ir::DataType type = std::get<ir::TensorConstant>(libtorch_.evaluate(*node.op, *placeholders).at(0)).type;
    if (type != ir::DataType::fp32 && type != activation_type_) return {"a plan does not have that data type"};
    bind(node.outputs.at(0), bound_to_plan(plan::add_cast(graph(), inputs[0].planned, needs_fp32(type))));
    return {};
  }

  void fetch_into_plan(Binding& input) {
    for (Binding& element : input.elements) fetch_into_plan(element);
    if (!input.is_fallback() || !input.value) return;
    const auto* tensor = std::get_if<ir::TensorConstant>(&*input.value);
    if (tensor == nullptr || tensor->shape.empty() || plan::count_of(tensor->shape) == 0 ||
        (tensor->type != activation_type_ && tensor->type != ir::DataType::fp32))
      return;
    const plan::Type type = needs_fp32(tensor->type) ? plan::Type::f32 : plan::Type::f16;
    input = {.kind = Binding::Kind::planned,
             .type = input.type,
             .planned = fallbacks_.fetch(input.result, 0, tensor->shape, type)};
  }

  static bool holds_planned(const Binding& binding) {
    return binding.is_planned() || std::ranges::any_of(binding.elements, holds_planned);
  }

  // An operator that reads both kinds of value would take the rest of a transformer along to LibTorch. On a few values,
  // such as the boxes of the queries, LibTorch's many launches cost more than a copy.
  bool is_worth_fetching(const std::vector<Binding>& inputs) const {
    constexpr std::int64_t kFewValues = 4096;
    const auto& first = inputs[0].value;
    const auto* tensor = first ? std::get_if<ir::TensorConstant>(&*first) : nullptr;
    return std::ranges::any_of(inputs, holds_planned) ||
           (tensor != nullptr && plan::count_of(tensor->shape) <= kFewValues * batch_);
  }

  static bool holds_fallback(const Binding& binding) {
    return binding.is_fallback() || std::ranges::any_of(binding.elements, holds_fallback);
  }

  plan::Support add_to_plan(const ir::Node& node) {
    std::vector<Binding> inputs = bindings_of(node.inputs);
    if (node.is_one_of({"aten::to", "aten::type_as"})) return add_cast(node, inputs);
    if (!plan::has_rule(node.op->name)) return {plan::kNoRule};
    if (owner_.outside_attention_.contains(&node)) return {"it is no part of an attention that a kernel runs"};
    const bool layer = is_layer(network_, node);
    if (layer || (owner_.before_a_layer_.contains(&node) && is_worth_fetching(inputs))) {
      for (Binding& input : inputs) fetch_into_plan(input);
    }
    if (std::ranges::any_of(inputs, holds_fallback)) return {kReadsFallback};
    std::vector<plan::Argument> arguments;
    arguments.reserve(inputs.size());
    for (const Binding& input : inputs) arguments.push_back(argument_for(input, layer));
    const plan::Added added = plan::add_operator(graph(), *owner_.kernels_, node.op->name, arguments);
    if (!added.support) return added.support;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].is_planned()) bindings_[node.inputs[i]] = inputs[i];  // Each value is fetched once.
    }
    if (const plan::Node& last = graph().nodes.back();
        last.as<plan::Product>() != nullptr || last.as<plan::GridSample>() != nullptr)
      attention_parts_.try_emplace(graph().size() - 1, &node);

    if (const auto* list = std::get_if<std::vector<plan::Tensor>>(&added.result)) {
      Binding container{.kind = Binding::Kind::container, .pack = libtorch_.pack_tensor_list()};
      for (const auto [id] : *list) container.elements.push_back(bound_to_plan(id));
      bind(node.outputs.at(0), std::move(container));
    } else {
      bind(node.outputs.at(0), bound_to_plan(std::get<plan::Tensor>(added.result).id));
    }
    if (!runs_again_) ++lowered_.coverage.planned;
    return {};
  }

  // Operators that are left to LibTorch.

  void require_fallback(const std::string& what) {
    const plan::Support support = libtorch_.supports(graph(), {plan::FallbackSubgraph{}});
    if (!support) throw NoPlan(concat(what, " needs ", libtorch_.name(), ", and ", support.obstacle));
  }

  ir::ValueId read_in_subgraph(const Binding& binding) {
    if (binding.is_planned()) return fallbacks_.read_planned(binding.planned);
    if (binding.is_fallback()) return fallbacks_.read_result(binding.result);
    if (binding.is_container()) return pack_in_subgraph(binding).id;
    return fallbacks_.read_constant(binding.value.value_or(ir::None()), binding.type);
  }

  plan::FallbackValue pack_in_subgraph(const Binding& container) {
    std::vector<ir::ValueId> elements;
    elements.reserve(container.elements.size());
    for (const Binding& element : container.elements) elements.push_back(read_in_subgraph(element));
    return fallbacks_.pack(container.pack, std::move(elements), container.type);
  }

  void add_to_subgraph(const ir::Node& node, const std::string& reason) {
    require_fallback(node.op->name);
    const std::vector<plan::FallbackValue> results = fallbacks_.add(network_, node, [&](ir::ValueId value) {
      if (bindings_.at(value).is_folded) owner_.writes_.note_use(node, value);
      return read_in_subgraph(bindings_[value]);
    });
    // Shapes matter only if a later layer could bring a result back into the plan.
    const bool needs_shapes = owner_.before_a_layer_.contains(&node) && node.blocks.empty();
    const std::optional<Constants> inputs =
        needs_shapes ? placeholders_for(bindings_of(node.inputs), true) : std::nullopt;
    const Constants placeholders = inputs ? libtorch_.infer_shapes(node, *inputs) : Constants();
    for (std::size_t i = 0; i < results.size(); ++i) {
      Binding output{.kind = Binding::Kind::fallback, .result = results[i]};
      if (i < placeholders.size() && !std::holds_alternative<ir::None>(placeholders[i])) output.value = placeholders[i];
      bind(node.outputs[i], std::move(output));
    }
    if (runs_again_) return;
    count_as_left(node, reason);
    free_placeholders(node);
  }

  void count_as_left(const ir::Node& node, const std::string& reason) {
    if (ir::is_fusable_convolution(network_, node)) lowered_.coverage.leaves_convolutions = true;
    const auto is_tensor = [&](ir::ValueId value) { return network_.kind_of(value) == ir::Type::Kind::tensor; };
    if (!node.op->name.starts_with("aten::") || node.is("aten::to") || std::ranges::none_of(node.outputs, is_tensor))
      return;
    ++lowered_.coverage.left;
    lowered_.left.push_back({node.op->name, reason});
  }

  // Together the placeholders would take more memory than running the network does.
  void free_placeholders(const ir::Node& node) {
    for (const ir::ValueId input : node.inputs) {
      Binding& binding = bindings_.at(input);
      if (binding.is_fallback() && owner_.uses_.of(input).back().user == &node) binding.value.reset();
    }
  }

  static constexpr const char* kReadsFallback = "it reads a result of LibTorch's";

  const Lowerer& owner_;
  const ir::Graph& network_;
  plan::FallbackBackend& libtorch_;
  int batch_;
  ir::DataType activation_type_;
  Lowered lowered_;
  plan::FallbackBuilder fallbacks_;
  std::vector<Binding> bindings_;       // Indexed by ValueId.
  std::optional<ir::ValueId> picture_;  // The counter of the last loop over the pictures.
  bool runs_again_ = false;             // The node at hand will be lowered for another picture.
  std::map<plan::Id, const ir::Node*> attention_parts_;
  ir::ValueSet collected_;  // The lists that such loops give.
};

Lowerer::Lowerer(ir::Graph network, const PictureInput& input, const plan::KernelBackend& kernels,
                 std::unique_ptr<plan::FallbackBackend> fallback)
    : network_(std::move(network)),
      input_(input),
      kernels_(&kernels),
      uses_(network_),
      fallback_(std::move(fallback)),
      writes_(network_) {
  std::vector<const ir::Node*> nodes = ir::all_nodes(std::as_const(network_.body));
  while (!nodes.empty() && !is_layer(network_, *nodes.back())) nodes.pop_back();
  before_a_layer_ = {nodes.begin(), nodes.end()};
}

std::optional<Lowered> Lowerer::lower(int batch, const std::vector<Shape>& shapes) const {
  const std::scoped_lock lock(mutex_);
  try {
    std::optional<Lowered> lowered;
    while (!lowered) lowered = Partitioner(*this, batch).run(shapes);
    if (!std::exchange(has_logged_, true)) log_coverage(*lowered, kernels_->name(), fallback_->name());
    return lowered;
  } catch (const NoPlan& reason) {
    Log(LogTopic::model).info("The ", kernels_->name(), " back end has no plan at batch ", batch, ": ", reason.what());
    return std::nullopt;
  }
}

Error changed_shape_error() {
  return {Error::Kind::inference,
          "The model's output changed its shape. Export it with a fixed number of boxes, and without NMS."};
}

}  // namespace gsttorch
