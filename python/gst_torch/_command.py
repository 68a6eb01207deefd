"""Finds the gst-torch command, and writes its arguments."""

from __future__ import annotations

import io
import os
import shutil
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from gst_torch._errors import InstallationError, OptionError

PathLike = str | os.PathLike[str]
Source = PathLike | int
Value = PathLike | bool | int | float | Iterable[str | int | float] | None

# With these, the command would write files or print text instead of giving every frame.
COMMAND_ONLY = {"out", "crops", "coco", "yolo", "val", "no_video", "interval", "start", "help"}


class Model:
    """A second model with options of its own, as in `Model("plates.onnx", within="car", threshold=0.4)`."""

    def __init__(
        self, model: PathLike, *, within: str | int | Iterable[str | int] | None = None, **options: Value
    ) -> None:
        self._model = _model(model)
        self._flags = _flags({"within": within, **options})

    def __repr__(self) -> str:
        return f"<Model {' '.join([self._model, *self._flags])}>"


Models = PathLike | Model | Iterable[PathLike | Model] | None


def find_command() -> str:
    """The one that was installed with this package comes before any other on PATH."""
    if named := os.environ.get("GST_TORCH_COMMAND"):
        if found := shutil.which(named):
            return found
        raise InstallationError(f"GST_TORCH_COMMAND names {named}, which is not a program. Correct it or unset it.")
    above = Path(__file__).resolve().parents
    prefixes = [above[4]] if above[1].name in ("site-packages", "dist-packages") and len(above) > 4 else []
    folders = [*(str(prefix / "bin") for prefix in prefixes), sysconfig.get_path("scripts"), *os.get_exec_path()]
    if found := shutil.which("gst-torch", path=os.pathsep.join(folders)):
        return found
    raise InstallationError(
        "The gst-torch command was not found. pip installs only this Python package, so also install gst-torch as a"
        " conda package or with Meson (see docs/installing.md). Then put it on PATH, or name it in GST_TORCH_COMMAND."
    )


def detect_arguments(
    model: PathLike, source: Source | Iterable[Source], options: Mapping[str, Value], later: Mapping[str, Models]
) -> list[str]:
    """`later` has the second models, by their flags."""
    flags = _flags(options)
    for name, models in later.items():
        for each in _models(models):
            flags += [_flag(name, each._model), *each._flags]
    return ["detect", *flags, "--", _model(model), *_sources(source)]


def _models(models: Models) -> list[Model]:
    if models is None:
        return []
    listed = models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    return [each if isinstance(each, Model) else Model(each) for each in listed]


def _flags(options: Mapping[str, Value]) -> list[str]:
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(prompts := given.get("prompts"), Iterable) and not isinstance(prompts, str):
        given["prompts"] = [_prompt(str(text)) for text in prompts]
    return [_flag(name, value) for name, value in given.items()]


def _prompt(text: str) -> str:
    if "," in text:
        raise OptionError(f"The prompt {text!r} has a comma, which would split it in two. Leave the comma out.")
    return text


def _flag(name: str, value: Value) -> str:
    if name in COMMAND_ONLY:
        raise OptionError(f"detect() has no option {name}. Run the gst-torch command for that.")
    if (text := _text(value)) == "":
        raise OptionError(f"{name} is empty. Give it a value, or pass None.")
    return f"--{name.replace('_', '-')}={text}"


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def _model(model: object) -> str:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    raise TypeError(f"A model is a path or a Hugging Face name, not {type(model).__name__}. Give its file.")


def _source(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if type(source) is int:
        return f"/dev/video{source}"
    raise TypeError(
        f"A source is a path, an RTSP address or a webcam's number, not {type(source).__name__}."
        " For pictures that are in memory, save them all in a folder, and give that folder."
    )


def _sources(source: Source | Iterable[Source]) -> list[str]:
    # Pixels iterate as numbers, which would name webcams. An array of names is a list like any other.
    is_single = isinstance(source, str | bytes | bytearray | memoryview | io.IOBase) or getattr(source, "ndim", 1) != 1
    sources = [_source(each) for each in (source if isinstance(source, Iterable) and not is_single else [source])]
    if not sources:
        raise OptionError("The list of sources is empty.")
    return sources
