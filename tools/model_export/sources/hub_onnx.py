"""A Hugging Face model that is published only as ONNX. Its settings become the file's description."""

from dataclasses import replace
from typing import Any

from model_export.containers import OnnxFile
from model_export.describing import Hints, describe
from model_export.description import Description
from model_export.errors import ExportError, explained
from model_export.labels import names_in_order
from model_export.request import Request
from model_export.source_kind import check_options_for_describing
from model_export.sources.hub import Checkpoint


def describe_published_onnx(checkpoint: Checkpoint, request: Request) -> Description:
    assert checkpoint.onnx
    check_options_for_describing(request, is_onnx=True)
    file = OnnxFile(checkpoint.onnx)
    if file.side_files:
        kind = f"--layout {checkpoint.layout}" if checkpoint.layout else f"--task {checkpoint.task}"
        raise ExportError(
            f"'{request.source}' keeps its weights in the side file {file.side_files[0]}. Put that beside the ONNX"
            f" file, and give the ONNX file itself, with {kind}."
        )
    with explained(f"The class names of '{request.source}' make no sense", "Mend id2label in its config.json."):
        names = checkpoint.settings.get("id2label") or checkpoint.settings.get("label_names") or {}
        labels = names_in_order(names, len(names))
    how = checkpoint.preprocessing
    mean, std = (",".join(map(str, values)) for values in (how.mean, how.std))
    published: dict[str, Any] = {"resize": how.resize, "mean": mean, "std": std, "pad": str(how.pad)}
    published["interpolation"] = how.interpolation
    if checkpoint.layout:
        published["layout"] = checkpoint.layout
    else:
        published |= {"task": checkpoint.task, "channels": how.channels}
        published["multi_label"] = checkpoint.settings.get("problem_type") == "multi_label_classification"
        published["crop_share"] = how.crop_share if request.resize in (None, how.resize) else None
        labels = labels if checkpoint.task == "classify" else []
    settings: dict[str, Any] = {name: getattr(request, name) or value for name, value in published.items()}
    return describe(file, replace(request, **settings), Hints(labels, checkpoint.size))
