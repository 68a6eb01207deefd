"""Moves a graph that was captured on the CPU in fp32 to another device and precision.

Module.half() would round the box arithmetic too, and autocast has other rules on each device. These rules are the
same everywhere, so a machine without a GPU can test them.
"""

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg

from model_export.untyped import Tensors

aten = torch.ops.aten

# The operators that fp16 makes faster.
LAYERS = {
    *("conv1d", "conv2d", "convolution", "conv_transpose2d"),
    *("linear", "addmm", "mm", "bmm", "matmul", "scaled_dot_product_attention"),
}
# The operators that overflow or lose precision in fp16, or that take a scalar beyond its range.
FP32_OPERATORS = {
    *("exp", "log", "pow", "rsqrt", "reciprocal", "sin", "cos", "sum", "cumsum", "linalg_vector_norm"),
    *("softmax", "_softmax", "layer_norm", "group_norm", "masked_fill", "where", "clamp"),
}
# The operators that take fp16 values with fp32 parameters as they are.
MIXED = {"batch_norm", "_native_batch_norm_legit_no_training"}


class Retargeted(nn.Module):
    """Runs `program` on `device`, with its layers in `dtype`. Whatever follows the last layers runs in fp32."""

    def __init__(self, program: ExportedProgram, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        # With no table, this only removes in-place operators, whose effect a cast would lose.
        program = program.run_decompositions({})
        # These assertions require the old device and precision, and keep unused branches alive.
        for check in program.graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
            program.graph.erase_node(check)
        program.graph.eliminate_dead_code()
        self._device, self._dtype = device, dtype
        self._nodes = list(program.graph.nodes)
        self._returned = [spec.kind == OutputKind.USER_OUTPUT for spec in program.graph_signature.output_specs]
        self._before_layers = _nodes_before_layers(self._nodes)

        stored = program.state_dict | program.constants
        for node, spec in zip(self._nodes, program.graph_signature.input_specs, strict=False):
            if spec.kind != InputKind.USER_INPUT:
                self.register_buffer(node.name, self._moved(node, stored[str(spec.target)]))
        for node in program.graph.find_nodes(op="get_attr"):
            self.add_module(node.name, program.graph_module.get_submodule(str(node.target)))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if images.size(1) == 1:
            # A convolution picks its memory format from the channel stride, which is arbitrary for one channel.
            # So it gets a copy with known strides, made by a clamp that the compiler does not optimise out.
            images = images.clamp(min=torch.finfo(images.dtype).min)
        values: dict[Node, Tensors] = {}
        *steps, output = self._nodes
        for node in steps:
            is_call = node.op == "call_function"
            values[node] = self._call(node, values) if is_call else getattr(self, node.name, images)
        results = _cast(map_arg(output.args[0], values.__getitem__), torch.float32)
        return tuple(
            result.contiguous()
            for result, returned in zip(results, self._returned, strict=True)
            if returned and isinstance(result, Tensor)
        )

    def _moved(self, node: Node, constant: Tensor) -> Tensor:
        moved: Tensor = constant.detach().to(self._device)
        if all(_name(user) in LAYERS for user in node.users):
            moved = _cast(moved, self._dtype)
            if moved.dim() == 4 and all("conv" in _name(user) for user in node.users):
                return moved.contiguous(memory_format=torch.channels_last)
        return moved

    def _call(self, node: Node, values: dict[Node, Tensors]) -> Tensors:
        inputs = map_arg((node.args, node.kwargs), values.__getitem__)
        inputs = map_aggregate(inputs, lambda value: self._device if isinstance(value, torch.device) else value)
        name = _name(node)
        if name in LAYERS:
            inputs = _cast(inputs, self._dtype)
        elif name not in MIXED and (name in FP32_OPERATORS or node not in self._before_layers or _holds_fp32(inputs)):
            inputs = _cast(inputs, torch.float32)
        operator = node.target
        if operator in (aten.view.default, aten._unsafe_view.default):
            # What was a view on the CPU may need a copy with another device's strides.
            operator = aten.reshape.default
        assert callable(operator)
        arguments, keywords = inputs
        return operator(*arguments, **keywords)


def _name(node: Node) -> str:
    return str(getattr(getattr(node.target, "overloadpacket", None), "__name__", ""))


def _nodes_before_layers(nodes: list[Node]) -> set[Node]:
    found: set[Node] = set()
    for node in reversed(nodes):
        if any(user in found or _name(user) in LAYERS for user in node.users):
            found.add(node)
    return found


def _holds_fp32(values: Tensors) -> bool:
    if isinstance(values, Tensor):
        return values.dtype == torch.float32 and values.dim() > 0
    if isinstance(values, dict):
        values = list(values.values())
    return isinstance(values, list | tuple) and any(_holds_fp32(value) for value in values)


def _cast(values: Tensors, dtype: torch.dtype) -> Tensors:
    def cast(value: Tensors) -> Tensors:
        convertible = isinstance(value, Tensor) and value.dtype in (torch.float16, torch.float32)
        return value.to(dtype) if convertible and value.dtype != dtype else value

    return map_aggregate(values, cast)
