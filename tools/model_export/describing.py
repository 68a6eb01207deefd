"""Writes a description into an existing ONNX file or archive. The plugin chooses whatever the user leaves out."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from model_export.containers import ModelFile
from model_export.description import ATTRIBUTE_TASKS, Description, Preprocessing, Size
from model_export.errors import ExportError
from model_export.labels import read_labels
from model_export.output_file import staged
from model_export.programs import run_program
from model_export.request import Request
from model_export.side_files import SideFiles


@dataclass(frozen=True)
class Hints:
    """What other files say of a model. The size is only for one that takes any."""

    labels: list[str]
    size: Size | None = None


def describe(file: ModelFile, request: Request, hints: Hints | None = None) -> Description:
    earlier = Description.from_json(file.description)
    hints = hints or Hints(earlier.labels if earlier else [])
    # The preprocessing of another layout would be that family's.
    kept = earlier if earlier and _is_same_kind(earlier, request) else None
    with staged(request.output) as draft:
        side_files = SideFiles(file.path, file.side_files, request.output)
        side_files.put_beside(draft)
        if file.description is not None:
            file.copy_with(_opened_to_change(kept, request).to_json() if kept else None, draft)
        report = _inspect(file.path if file.description is None else draft, file, request, _flags(request))
        description = request.applied_to(_description_of(report, request, kept, hints))
        file.copy_with(description.to_json(), draft)
        classes = _inspect(draft, file, request, [])["classes"]
        if request.labels and classes != description.labels:
            raise ExportError(f"{request.decoder} has class names of its own, which would apply. Drop --labels.")
        side_files.move_from_beside(draft)
    return description


def _is_same_kind(earlier: Description, request: Request) -> bool:
    same_layout = (request.layout or earlier.layout).strip().lower() == earlier.layout
    return same_layout and request.task in (None, earlier.task)


def _opened_to_change(description: Description, request: Request) -> Description:
    """The plugin would refuse another size, or another number of classes, than a description states."""
    return replace(
        description, size=request.size or description.size, labels=[] if request.labels else description.labels
    )


def _flags(request: Request) -> list[str]:
    names = ("layout", "size", "resize", "interpolation", "channels", "mean", "std", "pad")
    flags = [f"--{name}={value}" for name in names if (value := getattr(request, name)) is not None]
    if request.task:
        flags.append(f"--output={ATTRIBUTE_TASKS[request.task]}")
    if request.multi_label:
        flags.append("--multi-label=true")
    # A reader does not run without its alphabet, and labels show that a vector is no embedding. A pipe is read once.
    if request.labels and request.labels.is_file() and not request.layout and request.task != "embed":
        flags.append(f"--labels={request.labels}")
    return flags


def _inspect(path: Path, file: ModelFile, request: Request, flags: list[str]) -> dict[str, Any]:
    """Returns what the plugin makes of `path`, which is `file` or a copy of it."""
    quick = ("--json", "--no-speed", "--device=cpu", "--optimize=false", "--batch-size=1")
    decoder = [f"--decoder={request.decoder}"] if request.decoder else []
    result = run_program("gst-torch", "Describing a file", "inspect", *quick, *decoder, *flags, "--", path.absolute())
    if not result.stdout:
        reason = result.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("Error: ")
        raise ExportError(reason or f"gst-torch ended with status {result.returncode} as it loaded {file.path}.")
    report: dict[str, Any] = json.loads(result.stdout)
    if not report["runs"]:
        reason = report["error"].replace(str(path.absolute()), str(file.path))
        for task, output in ATTRIBUTE_TASKS.items():
            reason = reason.replace(f"--output {output}", f"--task {task}")
        raise ExportError(f"Nothing was written, since the model would not run. {reason}")
    return report


def _description_of(report: dict[str, Any], request: Request, kept: Description | None, hints: Hints) -> Description:
    found = report["input"]
    # A grey model has one value of each.
    mean, std = ((found[key] * 3)[:3] for key in ("mean", "std"))
    preprocessing = Preprocessing(found["resize"], mean, std, found["channels"], found["pad"], found["interpolation"])
    if kept and (preprocessing.resize == kept.preprocessing.resize or preprocessing.resize.startswith("crop")):
        preprocessing = replace(preprocessing, crop_share=kept.preprocessing.crop_share)
    size = Size(found["width"], found["height"])
    if hints.size and report["sources"]["size"] not in ("file", "property"):
        size = hints.size
    labels = report["classes"] if report["task"] == "text" else _labels(report["classes"], request, hints)
    layout = "" if report["task"] in ATTRIBUTE_TASKS else report["layout"]
    facts = Description(layout, size, preprocessing, labels, report["task"], exported=False)
    if kept:
        facts = replace(kept, layout=facts.layout, size=size, preprocessing=preprocessing, labels=labels)
    return replace(facts, needs_decoder=request.decoder is not None)


def _labels(found: list[str] | None, request: Request, hints: Hints) -> list[str]:
    if request.labels:
        return read_labels(request.labels, None if found is None else len(found))
    if found and any(name != str(number) for number, name in enumerate(found)):
        return found
    return hints.labels if found is None or len(found) == len(hints.labels) else []
