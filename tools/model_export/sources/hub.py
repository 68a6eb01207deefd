"""Fetches a checkpoint and reads its settings, without the seconds that importing PyTorch takes."""

import importlib.util
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import errors as hub_errors
from huggingface_hub import file_exists, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from model_export.description import IMAGENET_MEAN, IMAGENET_STD, Preprocessing, Size
from model_export.errors import ExportError, UntrustedError, explained, first_line
from model_export.prompts import EXAMPLE
from model_export.request import HUB_PREFIX, ONNX_FILES, PICKLED_WEIGHTS, SAFE_WEIGHTS, WEIGHT_FILES, Request
from model_export.source_kind import OPEN_VOCABULARY_MODEL, SourceKind, check_options_for_exporting, refuse_prompts

KNOWN_MODEL = "facebook/detr-resnet-50"
DEFAULT_SIZE = Size(800, 608)
TIMM = "timm"
PILLOW_BICUBIC = 3
CLASSIFIER_ENDINGS = ("ForImageClassification", "ForImageClassificationWithTeacher")
EMBEDDER_ENDINGS = ("Model", "ModelWithProjection")
PROCESSOR_KEYS = {"image_mean", "image_processor_type", "do_resize", "size"}

# The settings that Transformers assumes when a processor's file leaves them out.
DETR_PROCESSOR: dict[str, Any] = {"do_normalize": True}
RT_DETR_PROCESSOR: dict[str, Any] = {"do_normalize": False, "size": {"width": 640, "height": 640}}

OWL_VIT_PROCESSOR: dict[str, Any] = {
    "do_normalize": True,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
OWL_V2_PROCESSOR = OWL_VIT_PROCESSOR | {"do_pad": True}
OPEN_VOCABULARY = "owlvit"

ARCHITECTURES = {
    "DetrForObjectDetection": ("detr", DETR_PROCESSOR),
    "TableTransformerForObjectDetection": ("detr", DETR_PROCESSOR),
    "YolosForObjectDetection": ("detr", DETR_PROCESSOR),
    "ConditionalDetrForObjectDetection": ("rtdetr", DETR_PROCESSOR),
    "DeformableDetrForObjectDetection": ("rtdetr", DETR_PROCESSOR),
    "RTDetrForObjectDetection": ("rtdetr", RT_DETR_PROCESSOR),
    "RTDetrV2ForObjectDetection": ("rtdetr", RT_DETR_PROCESSOR),
    "DFineForObjectDetection": ("rtdetr", RT_DETR_PROCESSOR),
    "OwlViTForObjectDetection": (OPEN_VOCABULARY, OWL_VIT_PROCESSOR),
    "Owlv2ForObjectDetection": (OPEN_VOCABULARY, OWL_V2_PROCESSOR),
}


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    architecture: str
    layout: str
    size: Size
    preprocessing: Preprocessing
    settings: dict[str, Any]
    onnx: Path | None = None  # Set if the model comes only as ONNX.
    task: str = "detect"


def open_checkpoint(request: Request) -> Checkpoint:
    """The source is a folder or a name on the hub. Weights are fetched only once the architecture is known to fit."""
    source = request.source
    config = _find_file(source, "config.json")
    if config is None:
        raise ExportError(
            f"'{source}' has no config.json. Give a Transformers or timm model, such as {KNOWN_MODEL}."
            " If it holds an ONNX file, give that file."
        )
    settings = _read_json(config)
    architecture = _architecture(source, settings)
    layout, defaults = ARCHITECTURES.get(architecture, ("", {}))
    if layout != OPEN_VOCABULARY:
        refuse_prompts(request)
    elif not request.prompts:
        raise ExportError(f"'{source}' has no classes of its own. Say what it should find, as in {EXAMPLE}.")
    if request.untrusted and (_names_other_code(settings) or _has_only_pickled_weights(source)):
        raise UntrustedError(source)
    onnx = None if any(_find_file(source, name) for name in WEIGHT_FILES) else _find_onnx(source, layout)
    if onnx is None:
        check_options_for_exporting(request, SourceKind.HUGGING_FACE)
    if not layout:
        task = "embed" if architecture.endswith(EMBEDDER_ENDINGS) else "classify"
        model_input = _measured_input(request, config.parent, architecture, settings)
        return Checkpoint(config.parent, architecture, layout, *model_input, settings, onnx, task)
    if layout == OPEN_VOCABULARY:
        _fetch_tokenizer(source)
    processor = defaults | {key: value for key, value in _processor_settings(source).items() if value is not None}
    try:
        model_input = _owl_input(processor, settings) if layout == OPEN_VOCABULARY else _model_input(processor)
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ExportError(f"The processor settings of '{source}' make no sense. Save the processor again.") from error
    return Checkpoint(config.parent, architecture, layout, *model_input, settings, onnx)


def _measured_input(
    request: Request, folder: Path, architecture: str, settings: dict[str, Any]
) -> tuple[Size, Preprocessing]:
    if architecture != TIMM:
        from model_export.sources import transformers_classifier

        return transformers_classifier.input_of_folder(request, folder)
    if importlib.util.find_spec("timm") is None:
        raise ExportError(f"'{request.source}' needs timm. Install it, or export through ./run.")
    from model_export.sources import timm_model

    return timm_model.input_of_folder(request, settings)


def _find_onnx(source: str, layout: str) -> Path:
    problem = f"'{source}' has no {' or '.join(WEIGHT_FILES)}"
    if layout == OPEN_VOCABULARY:
        raise ExportError(
            f"{problem}, and prompts cannot be baked into ONNX. Give one such as {OPEN_VOCABULARY_MODEL}."
        )
    for name in ONNX_FILES:
        if file := _find_file(source, name):
            return file
    raise ExportError(f"{problem}, and no model.onnx. Save it again with save_pretrained(), or give its ONNX file.")


def _fetch_tokenizer(source: str) -> None:
    """Without a vocabulary, Transformers would make an empty tokenizer, to which all prompts look alike."""
    has_vocabulary = all(_find_file(source, name) for name in ("vocab.json", "merges.txt"))
    if not (has_vocabulary or _find_file(source, "tokenizer.json")):
        raise ExportError(
            f"'{source}' has no tokenizer for the prompts. Save its processor there with save_pretrained()."
        )
    _find_file(source, "tokenizer_config.json")


def _architecture(source: str, config: dict[str, Any]) -> str:
    name = str((config.get("architectures") or ["model of unknown architecture"])[0])
    if name in ARCHITECTURES:
        return name
    # Transformers' wrapper saves a timm model in timm's own form.
    if "architecture" in config and (not config.get("architectures") or name.startswith("TimmWrapper")):
        return TIMM
    if name.endswith(CLASSIFIER_ENDINGS + EMBEDDER_ENDINGS) and PROCESSOR_KEYS & set(_processor_settings(source)):
        return name
    if name.endswith(CLASSIFIER_ENDINGS):
        raise ExportError(
            f"'{source}' has no preprocessor_config.json, which says how the model wants its pictures. Save its image"
            " processor there with save_pretrained()."
        )
    known = ", ".join(each.removesuffix("ForObjectDetection") for each in ARCHITECTURES)
    raise ExportError(
        f"'{source}' is a {name}, which cannot be exported. Give an image classifier, an image encoder with its"
        f" processor, or one of these detectors: {known}."
    )


def _names_other_code(settings: dict[str, Any]) -> bool:
    """A configuration can send Transformers to another file of weights, or to a repository of compiled kernels."""
    if settings.get("transformers_weights") not in (None, SAFE_WEIGHTS):
        return True
    if any("implementation" in key and "/" in str(value) for key, value in settings.items()):
        return True
    return any(_names_other_code(value) for value in settings.values() if isinstance(value, dict))


def _has_only_pickled_weights(source: str) -> bool:
    return _find_file(source, SAFE_WEIGHTS) is None and _has_file(source, PICKLED_WEIGHTS)


def _processor_settings(source: str) -> dict[str, Any]:
    if file := _find_file(source, "preprocessor_config.json"):
        return _read_json(file)
    file = _find_file(source, "processor_config.json")
    return _read_json(file).get("image_processor", {}) if file else {}


def _model_input(processor: dict[str, Any]) -> tuple[Size, Preprocessing]:
    mean, std = _normalisation(processor)
    interpolation = "bicubic" if processor.get("resample") == PILLOW_BICUBIC else "bilinear-antialiased"
    stretched = Preprocessing("stretch", mean, std, interpolation=interpolation)
    size = processor.get("size")
    if isinstance(size, dict) and size.get("width"):
        return Size(int(size["width"]), int(size["height"])), stretched
    if processor.get("do_pad", True) and (canvas := processor.get("pad_size")):
        # The processor pads with zeros after it has normalised, which is the mean colour.
        padded = replace(stretched, resize="letterbox-top-left", pad=round(sum(mean) / 3))
        return Size(int(canvas["width"]), int(canvas["height"])), padded
    return DEFAULT_SIZE, stretched


def _owl_input(processor: dict[str, Any], settings: dict[str, Any]) -> tuple[Size, Preprocessing]:
    mean, std = _normalisation(processor)
    side = int((settings.get("vision_config") or {}).get("image_size", 768))
    if settings["architectures"][0].startswith("OwlViT"):
        return Size(side, side), Preprocessing("stretch", mean, std, interpolation="bicubic")
    resize = "letterbox-top-left" if processor["do_pad"] else "stretch"
    return Size(side, side), Preprocessing(resize, mean, std, pad=0, interpolation="gaussian")


def _normalisation(processor: dict[str, Any]) -> tuple[list[float], list[float]]:
    """Folds the processor's rescaling into its mean and deviation."""
    scale = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1
    mean = processor.get("image_mean", [value / 255 for value in IMAGENET_MEAN])
    std = processor.get("image_std", [value / 255 for value in IMAGENET_STD])
    if not processor["do_normalize"]:
        mean, std = 0, 1

    def per_channel(values: float | list[float]) -> list[float]:
        red, green, blue = [values] * 3 if isinstance(values, int | float) else values
        return [round(value / scale, 4) for value in (red, green, blue)]

    return per_channel(mean), per_channel(std)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ExportError(f"Cannot read {path}: {first_line(error)}. Fetch or save the model again.") from error
    if not isinstance(content, dict):
        raise ExportError(f"{path} does not hold a model's settings. Fetch or save the model again.")
    return content


def _find_file(source: str, name: str) -> Path | None:
    if Path(source).is_dir():
        path = Path(source, name)
        return path if path.is_file() else None
    return _download(source.removeprefix(HUB_PREFIX), name)


def _has_file(source: str, name: str) -> bool:
    """Downloads nothing."""
    if Path(source).is_dir():
        return Path(source, name).is_file()
    with explained(f"Could not ask the Hugging Face hub about '{source}'", "Check the network."):
        return bool(file_exists(source.removeprefix(HUB_PREFIX), name))


def _download(source: str, name: str) -> Path | None:
    try:
        if try_to_load_from_cache(source, name) is None:
            # Fails at once without a network, where the download would retry in silence for half a minute.
            get_hf_file_metadata(hf_hub_url(source, name))
        return Path(hf_hub_download(source, name))
    except hub_errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise _explain_download_failure(source, error) from error


def _explain_download_failure(source: str, error: Exception) -> ExportError:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    if isinstance(error, hub_errors.HFValidationError) or getattr(response, "status_code", None) in (401, 403, 404):
        return ExportError(
            f"'{source}' is neither a folder nor a model that the Hugging Face hub will give out."
            " Check the name; for a private model, log in with `hf auth login`."
        )
    return ExportError(
        f"Could not download '{source}' from the Hugging Face hub: {first_line(error.__cause__ or error)}."
        " Check the network, or give a folder that holds the model."
    )
