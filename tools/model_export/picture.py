"""Reads the picture that an export is checked on, and prepares it as the plugin would."""

import io
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy
import torch
from PIL import Image, UnidentifiedImageError
from torch import Tensor
from torch.nn.functional import interpolate, pad

from model_export.description import Preprocessing, Size
from model_export.errors import ExportError

LUMA = (0.299, 0.587, 0.114)


def read_picture(path: Path) -> Tensor:
    """Returns RGB pixels [3,H,W] on the 0-255 scale, from a picture or the first frame of a video."""
    try:
        try:
            image = Image.open(path).convert("RGB")
        except UnidentifiedImageError:
            image = _first_frame(path)
    except OSError as error:
        reason = error.strerror or "it is not a picture"
        raise ExportError(f"Cannot read {path}: {reason}. Give --picture a JPEG or PNG file.") from error
    return torch.from_numpy(numpy.array(image)).permute(2, 0, 1).float()


def _first_frame(video: Path) -> Image.Image:
    if shutil.which("ffmpeg") is None:
        raise UnidentifiedImageError
    command = ["ffmpeg", "-nostdin", "-i", str(video.absolute()), "-frames:v", "1", "-c:v", "ppm", "-f", "image2pipe"]
    return Image.open(io.BytesIO(subprocess.run([*command, "-"], capture_output=True, check=False).stdout))


def preprocess(pixels: Tensor, size: Size, preprocessing: Preprocessing) -> Tensor:
    """Turns pixels [3,H,W] into the model's input [1,channels,height,width]."""
    fitted = _fitted(Size(pixels.size(2), pixels.size(1)), size, preprocessing)
    mode = "bicubic" if preprocessing.interpolation == "bicubic" else "bilinear"
    antialias = preprocessing.interpolation != "bilinear"
    resized = interpolate(pixels[None], (fitted.height, fitted.width), mode=mode, antialias=antialias).clamp(0, 255)
    margins = [
        *_margins(size.width - fitted.width, preprocessing),
        *_margins(size.height - fitted.height, preprocessing),
    ]
    canvas = pad(resized, margins, value=float(preprocessing.pad))
    if preprocessing.channels == "grey":
        luma = (canvas * _per_channel(LUMA)).sum(1, keepdim=True)
        return (luma - preprocessing.mean[0]) / preprocessing.std[0]
    if preprocessing.channels == "bgr":
        canvas = canvas.flip(1)
    return (canvas - _per_channel(preprocessing.mean)) / _per_channel(preprocessing.std)


def before_cropping(size: Size, crop_share: float) -> Size:
    return Size(int(size.width / crop_share + 1e-3), int(size.height / crop_share + 1e-3))


def _fitted(picture: Size, size: Size, preprocessing: Preprocessing) -> Size:
    filled = before_cropping(size, preprocessing.crop_share)
    if preprocessing.resize == "stretch":
        return filled
    # Each side's length if the other one fits.
    width, height = filled.height * picture.width / picture.height, filled.width * picture.height / picture.width
    if preprocessing.resize.startswith("letterbox"):
        return Size(max(1, min(round(width), filled.width)), max(1, min(round(height), filled.height)))
    if filled.width != filled.height:
        width, height = round(width), round(height)
    return Size(max(int(width), filled.width), max(int(height), filled.height))


def _margins(spare: int, preprocessing: Preprocessing) -> tuple[int, int]:
    """The padding before and after the picture. It is negative where the picture is cropped."""
    before = round(spare / 2) if spare < 0 and preprocessing.resize != "crop-floor" else int(spare / 2)
    return (0, spare) if preprocessing.resize == "letterbox-top-left" else (before, spare - before)


def _per_channel(values: Sequence[float]) -> Tensor:
    return torch.tensor(values).view(3, 1, 1)
