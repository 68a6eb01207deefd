// Most nodes name an operator of the dispatcher. TorchScript also has builtins that the dispatcher lacks, for numbers,
// strings, containers and attributes. Those keep their names, and get a kernel that calls TorchScript's own.
#include "engine/model/torchscript/importer.hpp"

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "engine/backends/libtorch/boxed.hpp"
#include "engine/compiler/editing.hpp"
#include "engine/core/text.hpp"
#include "engine/model/torchscript/torchvision.hpp"

namespace gsttorch {
namespace {

namespace jit = torch::jit;

ir::Type::Kind kind_of(const c10::Type& type) {
  using enum ir::Type::Kind;
  switch (type.kind()) {
    case c10::TypeKind::TensorType:
      return tensor;
    case c10::TypeKind::NoneType:
      return none;
    case c10::TypeKind::BoolType:
      return boolean;
    case c10::TypeKind::StringType:
      return string;
    case c10::TypeKind::DeviceObjType:
      return device;
    case c10::TypeKind::ListType:
      return list;
    case c10::TypeKind::TupleType:
      return tuple;
    case c10::TypeKind::OptionalType:
      return optional;
    case c10::TypeKind::DictType:
      return dict;
    default:
      return type.isSubtypeOf(*c10::NumberType::get()) ? number : other;
  }
}

ir::Type imported_type(const c10::Type& type) {
  ir::Type result{kind_of(type)};
  if (result.kind == ir::Type::Kind::other) return result;
  for (const c10::TypePtr& contained : type.containedTypes()) result.contained.push_back(imported_type(*contained));
  return result;
}

// torchvision's detectors return a list with a dict for each picture, by itself or in a tuple.
bool holds_list_of_dicts(const ir::Type& type) {
  if (type.kind == ir::Type::Kind::list) return type.contained.at(0).kind == ir::Type::Kind::dict;
  return std::ranges::any_of(type.contained, holds_list_of_dicts);
}

// They would go to standard error.
void drop_warnings(jit::Block& block) {
  for (auto node = block.nodes().begin(); node != block.nodes().end(); ++node) {
    for (jit::Block* inner : node->blocks()) drop_warnings(*inner);
    if (node->kind() == c10::aten::warn) node.destroyCurrent();
  }
}

// The lines of Python that the node came from, or else those of the file's own code.
std::function<std::string()> origin_of(const jit::Node& node) {
  return [range = node.sourceRange()] {
    std::ostringstream text;
    range.findSourceRangeThatGenerated().value_or(range).highlight(text);
    return text.str();
  };
}

// TorchScript's interpreter overlooks values that a builtin leaves under its results, so they are dropped here.
std::function<void(Stack&)> builtin_kernel(const jit::Operator& known) {
  if (known.schema().is_varret()) return known.getOperation();
  return [run = known.getOperation(), results = std::ssize(known.schema().returns())](Stack& stack) mutable {
    run(stack);
    if (std::ssize(stack) > results) stack.erase(stack.begin(), stack.end() - results);
  };
}

// For a builtin that is an instruction of TorchScript's interpreter, or that takes any number of arguments.
std::function<void(Stack&)> interpreted_alone(jit::Node& node) {
  const auto graph = std::make_shared<jit::Graph>();
  jit::Node* copy = graph->insertNode(
      graph->createClone(&node, [&](jit::Value* input) { return graph->addInput()->setType(input->type()); }));
  for (jit::Value* output : copy->outputs()) graph->registerOutput(output);
  return [code = jit::Code(graph, "builtin")](Stack& stack) { jit::InterpreterState(code).run(stack); };
}

// The two ends of a `with` block. TorchScript's instructions for them share a stack, so they cannot run alone.
std::function<void(Stack&)> context_manager_call(bool enters) {
  return [enters](Stack& stack) {
    jit::Function& method = stack.at(0).toObjectRef().type()->getMethod(enters ? "__enter__" : "__exit__");
    if (!enters) stack.resize(4);  // The exception's type, value and traceback are None.
    method.run(stack);
  };
}

class Importer {
 public:
  explicit Importer(const jit::Module& module) : module_(module) {}

  // A model takes one batch of pictures. A decoder takes `tensors`.
  ir::Graph import(jit::Graph& source, std::int64_t most_boxes, std::optional<std::size_t> tensors) && {
    define_constant(source.inputs().at(0), module_._ivalue());
    if (tensors) {
      import_decoder_arguments(source, *tensors);
    } else {
      import_arguments(source);
    }
    import_nodes(*source.block(), graph_.body.nodes);
    jit::Value* returned = source.outputs().at(0);
    if (holds_list_of_dicts(imported_type(*returned->type()))) {
      const auto to_rows = [most_boxes](Stack& stack) {
        if (std::optional<c10::IValue> rows = as_rows(stack.at(0), most_boxes)) stack[0] = std::move(*rows);
      };
      const ir::OperatorPtr op = with_kernel({.name = "gsttorch::detection_rows", .aliases_everything = true}, to_rows);
      graph_.add_output("output0", ir::Builder(graph_).call(op, {values_.at(returned)}, {ir::Type::Kind::other}));
    } else {
      add_outputs("", returned);
    }
    ir::remove_dead_code(graph_);
    return std::move(graph_);
  }

 private:
  void import_arguments(jit::Graph& source) {
    const std::vector<c10::Argument>& arguments = module_.get_method("forward").function().getSchema().arguments();
    ir::ValueId pictures = graph_.add_input(arguments.at(1).name());
    if (takes_list(module_)) {
      pictures = ir::Builder(graph_).call(operator_named("aten::unbind", "int"), {pictures},
                                          {ir::Type::Kind::list, {ir::Type{}}});
    }
    values_[source.inputs().at(1)] = pictures;
    for (std::size_t i = 2; i < arguments.size(); ++i)
      define_constant(source.inputs().at(i), arguments[i].default_value().value_or(c10::IValue()));
  }

  void import_decoder_arguments(jit::Graph& source, std::size_t tensors) {
    const std::vector<c10::Argument>& arguments = module_.get_method("forward").function().getSchema().arguments();
    for (std::size_t i = 1; i < arguments.size(); ++i) {
      const jit::Value* input = source.inputs().at(i);
      const std::size_t left = tensors - std::min(tensors, graph_.body.inputs.size());
      const std::optional<c10::IValue>& otherwise = arguments[i].default_value();
      if (otherwise && (left == 0 || !c10::TensorType::get()->isSubtypeOf(*input->type()))) {
        define_constant(input, *otherwise);
      } else {
        values_[input] = decoder_argument(arguments[i].name(), *input->type(), left);
      }
    }
  }

  // A list takes all the tensors that are `left`.
  ir::ValueId decoder_argument(const std::string& name, const c10::Type& type, std::size_t left) {
    if (c10::TensorType::get()->isSubtypeOf(type)) return graph_.add_input(name);
    const bool is_list = type.kind() == c10::TypeKind::ListType;
    if (!is_list && type.kind() != c10::TypeKind::TupleType)
      throw std::invalid_argument(concat("its argument ", name, " is no tensor"));
    std::vector<ir::ValueId> elements(is_list ? left : type.containedTypes().size());
    for (std::size_t i = 0; i < elements.size(); ++i)
      elements[i] = decoder_argument(concat(name, '.', i), *type.containedType(is_list ? 0 : i), 0);
    return ir::Builder(graph_).call(is_list ? list_operator(type.containedType(0)) : tuple_operator(), elements,
                                    imported_type(type));
  }

  // A container that is built only to be returned is taken apart, and its keys or fields name the outputs.
  void add_outputs(const std::string& name, jit::Value* value) {
    const auto elements = named_elements(*value, name.empty() ? "output" : "");
    if (!elements) {
      if (imported_type(*value->type()).is_mutable())
        graph_.add_output(name.empty() ? "output0" : name, values_.at(value));
      return;
    }
    for (const auto& [key, element] : *elements) add_outputs(name.empty() ? key : concat(name, '.', key), element);
  }

  using NamedElements = std::vector<std::pair<std::string, jit::Value*>>;

  static std::optional<NamedElements> named_elements(jit::Value& container, const char* before_position) {
    jit::Node& node = *container.node();
    const bool is_dict = node.kind() == c10::prim::DictConstruct;
    const bool is_built =
        is_dict || node.kind() == c10::prim::ListConstruct || node.kind() == c10::prim::TupleConstruct;
    if (!is_built || container.uses().size() != 1) return std::nullopt;
    const auto tuple = container.type()->cast<c10::TupleType>();
    NamedElements elements;
    for (std::size_t i = 0; i < node.inputs().size(); ++i) {
      std::string key =
          tuple && tuple->schema() ? tuple->schema()->arguments().at(i).name() : concat(before_position, i);
      if (is_dict) {
        const std::optional<c10::IValue> constant = jit::toIValue(node.input(i++));
        if (!constant) return std::nullopt;
        key = concat(*constant);
      }
      elements.emplace_back(std::move(key), node.input(i));
    }
    return elements;
  }

  ir::ValueId define(const jit::Value* value) {
    return values_[value] = graph_.add_value(imported_type(*value->type()));
  }

  void define_constant(const jit::Value* value, const c10::IValue& constant) {
    graph_.values.at(define(value)).constant = as_constant(constant);
  }

  std::vector<ir::ValueId> define_all(c10::ArrayRef<jit::Value*> values) {
    std::vector<ir::ValueId> ids(values.size());
    std::ranges::transform(values, ids.begin(), [&](const jit::Value* value) { return define(value); });
    return ids;
  }

  std::vector<ir::ValueId> read_all(c10::ArrayRef<jit::Value*> values) const {
    std::vector<ir::ValueId> ids(values.size());
    std::ranges::transform(values, ids.begin(), [&](const jit::Value* value) { return values_.at(value); });
    return ids;
  }

  void import_nodes(jit::Block& block, std::vector<ir::Node>& nodes) {
    for (jit::Node* node : block.nodes()) {
      if (node->kind() == c10::prim::Constant) {
        // A function has no value. Freezing has inlined its calls.
        define_constant(node->output(), jit::toIValue(node->output()).value_or(c10::IValue()));
        continue;
      }
      if (inline_task(*node, nodes)) continue;
      ir::Node imported{
          operator_for(*node), read_all(node->inputs()), define_all(node->outputs()), {}, origin_of(*node)};
      for (jit::Block* inner : node->blocks()) {
        ir::Block& copy = imported.blocks.emplace_back(ir::Block{define_all(inner->inputs())});
        import_nodes(*inner, copy.nodes);
        copy.outputs = read_all(inner->outputs());
      }
      nodes.push_back(std::move(imported));
    }
  }

  // A forked task would run on another thread, outside our CUDA stream. So it runs at once, and its result stands for
  // its future.
  bool inline_task(jit::Node& node, std::vector<ir::Node>& nodes) {
    if (node.kind() == c10::aten::wait) values_[node.output()] = values_.at(node.input());
    if (node.kind() != c10::prim::fork) return node.kind() == c10::aten::wait;
    jit::Graph& task = *node.g(c10::attr::Subgraph);
    jit::Inline(task);
    for (std::size_t i = 0; i < task.inputs().size(); ++i) values_[task.inputs()[i]] = values_.at(node.input(i));
    import_nodes(*task.block(), nodes);
    values_[node.output()] = values_.at(task.outputs().at(0));
    return true;
  }

  ir::OperatorPtr operator_for(jit::Node& node) {
    if (node.kind() == c10::prim::If) return ir::if_operator();
    if (node.kind() == c10::prim::Loop) return ir::loop_operator();
    if (node.kind() == c10::prim::ListConstruct) {
      const c10::TypePtr element = node.output()->type()->containedType(0);
      ir::OperatorPtr& op = list_operators_[element.get()];
      return op ? op : op = list_operator(element);
    }
    if (node.kind() == c10::prim::ListUnpack) return unpack_list_operator();
    if (node.kind() == c10::prim::TupleUnpack) return unpack_tuple_operator();
    if (node.kind() == c10::prim::TupleConstruct && !node.output()->type()->expectRef<c10::TupleType>().name())
      return tuple_operator();
    if (ir::OperatorPtr own = torchvision_operator(node.kind().toQualString())) return own;

    const jit::Operator* known = node.maybeOperator();
    // It is registered as an operator, but works only as an instruction of TorchScript's interpreter.
    const bool is_instruction = node.kind() == c10::prim::RaiseException;
    const bool has_kernel =
        known != nullptr && known->hasOperation() && !known->schema().is_vararg() && !is_instruction;
    if (!has_kernel) return builtin(node, instruction_kernel(node));
    ir::OperatorPtr& op = operators_[known];
    if (op) return op;
    return op = known->isC10Op() ? operator_named(known->schema().name(), known->schema().overload_name())
                                 : builtin(node, builtin_kernel(*known));
  }

  std::function<void(Stack&)> instruction_kernel(jit::Node& node) const {
    const bool enters = node.kind() == c10::prim::Enter;
    std::function<void(Stack&)> run =
        enters || node.kind() == c10::prim::Exit ? context_manager_call(enters) : interpreted_alone(node);
    // The methods of the file's classes belong to its compilation unit, which their types do not keep alive.
    return [run = std::move(run), unit = module_._ivalue()->compilation_unit()](Stack& stack) { run(stack); };
  }

  static ir::OperatorPtr builtin(const jit::Node& node, std::function<void(Stack&)> run) {
    const c10::FunctionSchema* schema = node.maybeSchema();
    ir::Operator op = schema != nullptr ? operator_of(*schema)
                                        : ir::Operator{.name = node.kind().toQualString(), .aliases_everything = true};
    op.has_side_effects = node.hasSideEffects();
    op.is_nondeterministic = node.isNondeterministic();
    // Freezing leaves only the attributes that are written to.
    op.uses_state = node.kind() == c10::prim::GetAttr || node.kind() == c10::prim::SetAttr;
    return with_kernel(std::move(op), std::move(run));
  }

  jit::Module module_;
  ir::Graph graph_;
  std::unordered_map<const jit::Value*, ir::ValueId> values_;
  std::unordered_map<const jit::Operator*, ir::OperatorPtr> operators_;
  std::unordered_map<const c10::Type*, ir::OperatorPtr> list_operators_;  // By the type of their elements.
};

ir::Graph import_forward(const jit::Module& module, std::int64_t most_boxes, std::optional<std::size_t> tensors) {
  const std::shared_ptr<jit::Graph> source = module.get_method("forward").graph();
  drop_warnings(*source->block());
  if (holds_list_of_dicts(imported_type(*source->outputs().at(0)->type()))) skip_mask_pasting(*source->block());
  jit::EliminateDeadCode(source);
  ir::Graph graph = Importer(module).import(*source, most_boxes, tensors);
  source->block()->clear();
  return graph;
}

}  // namespace

ir::Graph import_module(const jit::Module& module, std::int64_t most_boxes) {
  return import_forward(module, most_boxes, std::nullopt);
}

ir::Graph import_decoder_module(const jit::Module& module, std::size_t tensors) {
  return import_forward(module, most_boxes(module), tensors);
}

}  // namespace gsttorch
