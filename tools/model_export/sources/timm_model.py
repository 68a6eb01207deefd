"""A timm model: a name on the hub or a folder, or timm:NAME, pretrained or with a checkpoint."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import timm
from timm import data
from timm.models import PretrainedCfg

from model_export.classifier import SIZE_REMEDY, as_classifier
from model_export.description import Preprocessing, Size
from model_export.detector import Detector
from model_export.errors import ExportError, explained
from model_export.measuring import measure_input
from model_export.request import WEIGHT_FILES, Request
from model_export.source_kind import TIMM_PREFIX
from model_export.state_dict import load_weights, read_weights
from model_export.untyped import Model

# A configuration must not send timm to other weights than those beside it.
OTHER_WEIGHTS = ("url", "file", "state_dict", "hf_hub_id", "hf_hub_filename", "source", "custom_load")
OTHER_FILES = ("checkpoint_path", "pretrained_cfg_overlay", "cache_dir")


def load(request: Request) -> Detector:
    name = request.source.removeprefix(TIMM_PREFIX)
    _check_name(name)
    if request.weights:
        model, arguments = _from_checkpoint(name, request.weights)
    else:
        with explained(f"Could not download the weights of {name}", "Check the network, or give --weights."):
            model, arguments = timm.create_model(name, pretrained=True), {}
    return _exportable(request, model, _measured(request, arguments, model.pretrained_cfg), model.pretrained_cfg)


def input_of_folder(request: Request, settings: dict[str, Any]) -> tuple[Size, Preprocessing]:
    return _measured(request, {}, _pretrained_settings(settings))


def load_folder(
    request: Request, folder: Path, settings: dict[str, Any], model_input: tuple[Size, Preprocessing]
) -> Detector:
    name = str(settings["architecture"])
    _check_name(name)
    file = next(folder / each for each in WEIGHT_FILES if (folder / each).is_file())
    with explained(f"Cannot load the model in {folder}", "Fetch or save it again."):
        published = _pretrained_settings(settings)
        known = {each.name for each in fields(PretrainedCfg)} - set(OTHER_WEIGHTS)
        config = {key: value for key, value in published.items() if key in known}
        options = {key: value for key, value in settings.get("model_args", {}).items() if key not in OTHER_FILES}
        config["state_dict"] = read_weights(file).tensors
        model = timm.create_model(name, pretrained=True, pretrained_cfg=config, **options)
    return _exportable(request, model, model_input, published)


def _pretrained_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Older files have all their settings at the top."""
    overrides = {key: settings[key] for key in ("num_classes", "label_names") if key in settings}
    published: dict[str, Any] = settings.get("pretrained_cfg", settings | {"label_names": settings.get("labels")})
    return published | overrides


def _check_name(name: str) -> None:
    if not timm.is_model(name):
        raise ExportError(f"timm {timm.__version__} has no model '{name}'. Give a name from timm.list_models().")


def _from_checkpoint(name: str, file: Path) -> tuple[Model, dict[str, Any]]:
    saved = read_weights(file)
    with explained(f"timm cannot build {name} as {file} describes it", "Give the name of the model that was trained."):
        published = timm.models.get_pretrained_cfg(name)
        assert published is not None
        heads = [published.classifier] if isinstance(published.classifier, str) else published.classifier or []
        classes = next((len(saved.tensors[key]) for head in heads if (key := f"{head}.weight") in saved.tensors), 0)
        given = saved.arguments
        channels = given.get("in_chans") or (given.get("input_size") or [3])[0]
        options = {"num_classes": classes, "in_chans": channels, "global_pool": given.get("gp")}
        model = timm.create_model(name, **options | (given.get("model_kwargs") or {}))
    load_weights(model, saved.tensors, file, name)
    return model, saved.arguments


def _measured(request: Request, arguments: dict[str, Any], published: dict[str, Any]) -> tuple[Size, Preprocessing]:
    with explained(f"The settings of '{request.source}' make no sense", "Save the model again."):
        config = data.resolve_data_config(arguments, published)
        transform = data.create_transform(**config)
        mode = "L" if config["input_size"][0] == 1 else "RGB"
    return measure_input(lambda picture: transform(picture.convert(mode)), request)


def _exportable(
    request: Request, model: Model, model_input: tuple[Size, Preprocessing], published: dict[str, Any]
) -> Detector:
    if request.size not in (None, model_input[0]) and request.size and hasattr(model, "set_input_size"):
        with explained(f"The model cannot run at {request.size}", SIZE_REMEDY):
            model.set_input_size(img_size=(request.size.height, request.size.width))
    if request.task == "embed":
        model.reset_classifier(0)
    if request.task == "embed" or model.num_classes == 0:
        return as_classifier(request, model, model_input, None)
    names = published.get("label_names")
    if not names and (subset := data.infer_imagenet_subset(model)):
        names = data.ImageNetInfo(subset).label_descriptions()
    return as_classifier(request, model, model_input, names or [])
