"""Reads weights without running any code of theirs."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from model_export.errors import ExportError
from model_export.untyped import Model

WEIGHTS_KEYS = ("state_dict_ema", "model", "state_dict", "model_state_dict")


@dataclass(frozen=True)
class SavedWeights:
    tensors: dict[str, Tensor]
    arguments: dict[str, Any]  # Those of the training script, if it saved them.


def read_weights(file: Path) -> SavedWeights:
    remedy = "Give --weights a file from torch.save(model.state_dict(), FILE)."
    try:
        content = _load(file)
    except ImportError as error:
        raise ExportError(f"Reading {file} needs {error.name}. Install it, or export through ./run.") from error
    except OSError as error:
        raise ExportError(f"Cannot read {file}: {error.strerror or error}. {remedy}") from error
    except Exception as error:  # PyTorch's own message would advise unpickling it
        raise ExportError(f"{file} is damaged, or holds more than weights. {remedy}") from error
    arguments = None
    if isinstance(content, dict):
        arguments = content.get("args")
        content = next((content[key] for key in WEIGHTS_KEYS if key in content), content)
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise ExportError(f"{file} is not a state dict. {remedy}")
    # DistributedDataParallel and torch.compile add the prefixes.
    tensors = {str(key).removeprefix("_orig_mod.").removeprefix("module."): value for key, value in content.items()}
    return SavedWeights(tensors, vars(arguments) if isinstance(arguments, argparse.Namespace) else {})


def _load(file: Path) -> object:
    if file.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(file)
    # The training scripts of torchvision and timm save their arguments beside the weights.
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(file, "cpu", weights_only=True)


def load_weights(model: Model, tensors: dict[str, Tensor], file: Path, name: str) -> None:
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:160].rstrip(". ")
        raise ExportError(
            f"{file} does not fit {name}: {detail}. Give the name of the model that was trained."
        ) from error
