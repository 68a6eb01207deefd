"""Reads class names as torchdetect does: from a text file, one a line with or without its id, or from YAML."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from model_export.errors import ExportError, explained
from model_export.numbered_labels import MOST_LABELS, UnclearLabelsError, read_numbered_labels


class LabelsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        remedy = "Give --labels a UTF-8 file with one name a line, or a YOLO data.yaml."
        with explained(f"Cannot read {path}", remedy):
            content = path.read_bytes()
            utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = content.decode("utf-16" if utf16 else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
            if "\0" in text:
                raise ValueError("it is not text")
            self._lines = [line.strip() for line in text.rstrip().split("\n")] if text.strip() else []
            self._is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json") or any(
                line.startswith("names:") for line in self._lines
            )
            if self._is_yaml:
                self._lines = _yaml_names(path, text)

    def names(self, classes: int | None = None) -> list[str]:
        """`classes` is the model's count, if that is known. It settles what the ids in a numbered file mean."""
        if self._is_yaml:
            from_one = len(self._lines) - 1 == classes and not self._lines[0]
            return self._lines[1:] if from_one else self._lines
        try:
            return read_numbered_labels(self._lines, classes) or self._lines
        except UnclearLabelsError as error:
            raise ExportError(f"{self.path} {error}") from error


def names_in_order(names: Sequence[object] | Mapping[Any, object], count: int) -> list[str]:
    """`names` is a list, or a dict by class id. A class without a name gets its number."""
    by_id = {int(key): name for key, name in names.items()} if isinstance(names, Mapping) else dict(enumerate(names))
    return [str(by_id.get(index, index)) for index in range(count)]


def _yaml_names(path: Path, text: str) -> list[str]:
    import yaml

    # Every value stays a string, so that a class called "no" does not become False.
    names = yaml.load(text, yaml.BaseLoader)
    if isinstance(names, dict) and not next(iter(names), "").isdigit():
        names = names.get("names")
    if not names or isinstance(names, str):
        raise ExportError(f"{path} has no list of names. Give --labels the data.yaml that the model was trained with.")
    if isinstance(names, list):
        return [name.strip() for name in names]
    by_id = {int(key): name.strip() for key, name in names.items()}
    if min(by_id) < 0 or max(by_id) >= MOST_LABELS:
        raise ExportError(f"{path} has an id out of range. Give --labels names that are numbered from 0.")
    return [by_id.get(index, "") for index in range(max(by_id) + 1)]
