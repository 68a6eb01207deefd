"""The exporter's arguments, messages and exit status."""

import argparse
import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from model_export.dependencies import TOOLS, ensure_dependencies
from model_export.description import ATTRIBUTE_TASKS, CHANNELS, INTERPOLATIONS, RESIZE_MODES, Size
from model_export.errors import ExportError, UntrustedError
from model_export.export import export
from model_export.prompts import parse_prompts
from model_export.request import Request
from model_export.source_kind import identify, only_describes
from sample_clip import find_sample_clip

NEEDS_TRUST = 3  # apps/model/exporter.cpp has the same number.
INTERRUPTED = 130
FALLBACK_PICTURE = TOOLS.parent / "docs" / "coffee.jpg"

SUMMARY = """\
Turns a model into a file that describes itself to torchdetect or torchclassify, and checks it against the original.

SOURCE is one of:
  facebook/detr-resnet-50     a Hugging Face detector, by name or folder
  google/owlvit-base-patch32  an open-vocabulary detector, with --prompts
  timm/resnet18.a1_in1k       a timm or Transformers classifier or embedding model, by name or folder
  timm:NAME                   a timm model, pretrained or with --weights
  torchvision:NAME            a torchvision detector or classifier, pretrained or with --weights
  best.pt                     an Ultralytics or YOLOv5 checkpoint
  model.onnx, program.pt2     a file that already runs, to write a description into. OUTPUT may be the same file

OUTPUT is one of:
  NAME.pt2                    a torch.export archive, which runs on any device
  NAME.pt2 --compile          an AOTInductor package, for one device and precision
  NAME.torchscript            TorchScript

A checkpoint is code, and so is an archive that you compile: reading it runs whatever its author put there.
Export only files that you trust.
"""


def main(arguments: list[str]) -> int:
    # The default is passed as an argument, so that it survives a restart in an environment without the clip.
    arguments = ["--picture", str(_default_picture()), *arguments]
    options = vars(_parser().parse_args(arguments))
    # SIGTERM raises KeyboardInterrupt, so that the unfinished file is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The hub's client would log each retry of a failure that we report once.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    error_file = options.pop("error_file")
    try:
        size = options.pop("size")
        prompts = options.pop("prompts")
        request = Request(
            size=None if size is None else Size.parse(size),
            prompts=parse_prompts(prompts) if prompts else (),
            **options,
        )
        kind = identify(request)
        if not only_describes(request, kind):
            ensure_dependencies(request, kind, arguments)
        print(export(request, kind))
    except ExportError as error:
        _report(error, error_file)
        return NEEDS_TRUST if isinstance(error, UntrustedError) else 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _report(error: ExportError, file: Path | None) -> None:
    # If the disk is full, the message goes to the terminal after all.
    with contextlib.suppress(OSError):
        if file:
            file.write_bytes(os.fsencode(str(error)))
            return
    print(f"export-model: {error}", file=sys.stderr)


def _default_picture() -> Path:
    clip = find_sample_clip()
    return clip if clip and shutil.which("ffmpeg") else FALLBACK_PICTURE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=SUMMARY, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("source", metavar="SOURCE")
    add("output", metavar="OUTPUT", type=Path)
    add(
        "--size",
        "--input-size",
        metavar="WxH",
        help="the model's input, such as 640x384 for 16:9 video (default: its own)",
    )
    add("--resize", choices=RESIZE_MODES, help="how a frame is fitted to the input (default: as the model expects)")
    add("--interpolation", choices=INTERPOLATIONS, help="the filter that resizes it (default: the model's own)")
    add("--crop-share", metavar="NUMBER", type=float, help="the share of the resized frame that is kept, such as 0.875")
    add(
        "--task",
        choices=ATTRIBUTE_TASKS,
        help="what a model without boxes is for; embed drops a classifier's last layer",
    )
    add("--multi-label", action="store_true", help="any number of the classifier's classes can be true at once")
    add("--labels", metavar="FILE", type=Path, help="class names, one a line or as a YOLO data.yaml")
    add("--threshold", metavar="NUMBER", type=float, help="the confidence that objects must exceed by default")
    add("--iou-threshold", metavar="NUMBER", type=float, help="have torchdetect run NMS, at this overlap or less")
    add("--untrusted", action="store_true", help="refuse, with status 3, a source that would be unpickled or run")
    add("--error-file", metavar="FILE", type=Path, help="write a failure's message here, for a calling program")

    add = parser.add_argument_group("exporting a PyTorch model").add_argument
    add("--prompts", metavar="TEXTS", action="append", help="what OWL-ViT or OWLv2 is to find, separated by commas")
    add("--weights", metavar="FILE", type=Path, help="a state dict for torchvision:NAME or timm:NAME")
    add("--picture", metavar="FILE", type=Path, help="a picture or video to check the file on (default: a sample)")
    add("--compile", action="store_true", help="make a package. --device and --precision do so too")
    add("--device", help="cpu, cuda or cuda:N; a package runs only on this kind of device (default: cpu)")
    add("--precision", choices=("fp32", "fp16"), help="of a package's layers (default: fp16 on CUDA, else fp32)")

    add = parser.add_argument_group(
        "describing ONNX or an archive (default: what the plugin would choose)"
    ).add_argument
    add("--layout", metavar="NAME", help="how to read the outputs, such as yolov8 or detr")
    add("--channels", choices=CHANNELS, help="the colours of the input, in their order")
    add(
        "--mean", metavar="NUMBERS", help="what is subtracted from pixels of 0 to 255: one number, or three with commas"
    )
    add("--std", metavar="NUMBERS", help="what they are then divided by")
    add("--pad", metavar="NUMBER", help="the grey around a letterboxed frame")
    add("--decoder", metavar="FILE", type=Path, help="the decoder that the model is run with")
    return parser
