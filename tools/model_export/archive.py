"""Writes a plain torch.export archive, and loads it back."""

import io
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from model_export.description import EXTRA_FILE
from model_export.output_file import write_file
from model_export.untyped import Tensors

# These say where each operator came from, with the paths and source lines of the exporting machine.
PROVENANCE = ("stack_trace", "nn_module_stack", "source_fn_stack", "torch_fn", "from_node")


def save(module: nn.Module, example: Tensor, metadata: str, file: Path) -> None:
    """Exports `module` for one picture. torchdetect makes the batches."""
    program = torch.export.export(module.eval(), (example,), strict=False)
    _drop_unused(program)
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
            for key in PROVENANCE:
                node.meta.pop(key, None)
    program.example_inputs = None
    # The archive is built in memory, because PyTorch's own writer hides the cause of a failure such as a full disk.
    archive = io.BytesIO()
    torch.export.save(program, archive, extra_files={EXTRA_FILE: metadata})
    write_file(file, archive.getbuffer())


def load(file: Path) -> Callable[[Tensor], Tensors]:
    with file.open("rb") as content:
        module: nn.Module = torch.export.load(content).module()
    return module


def _drop_unused(program: ExportedProgram) -> None:
    """Removes the branches that only training needs, with their weights."""
    graph = program.graph
    for check in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        graph.erase_node(check)
    graph.eliminate_dead_code()
    specs = program.graph_signature.input_specs
    inputs = [node for node in graph.nodes if node.op == "placeholder"]
    for node, spec in zip(inputs, list(specs), strict=True):
        if spec.kind != InputKind.USER_INPUT and not node.users:
            graph.erase_node(node)
            specs.remove(spec)
    used = {spec.target for spec in specs}
    for stored in (program.state_dict, program.constants):
        for name in stored.keys() - used:
            del stored[name]
