"""Finds a classifier's preprocessing by running its library's own transform on made-up pictures.

timm, torchvision and each of Transformers' processors have settings and defaults of their own. Their results are all
that they have in common.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from model_export.description import SMALLEST_CROP_SHARE, Preprocessing, Size
from model_export.errors import ExportError, explained
from model_export.picture import before_cropping, preprocess
from model_export.request import Request

# Makes a model's input [C,H,W] from an RGB picture.
Transform = Callable[[Image.Image], Tensor]

RESIZES = ("crop", "crop-floor", "stretch", "letterbox", "letterbox-top-left")
FILTERS = ("bilinear-antialiased", "bicubic", "bilinear")
# Mean differences, in levels of 255. Rounding alone makes a third of a level.
SAME_FILTER = 1
SAME_VIEW = 4


def measure_input(transform: Transform, request: Request) -> tuple[Size, Preprocessing]:
    with explained(f"The preprocessing of '{request.source}' fails", "Check the settings that were saved with it."):
        probe = _Probe(transform, request.source)
        found = probe.best_fit()
        noise = probe.noise_for(found)
        if not request.resize and probe.distance(found, _smoothed(noise)) > SAME_VIEW:
            raise ExportError(
                f"'{request.source}' fits a picture to its input in a way that gst-torch lacks. Choose the nearest"
                f" with --resize, such as --resize {found.resize}."
            )
        if not (request.resize or request.interpolation) and probe.distance(found, noise) > SAME_FILTER:
            print(
                f"'{request.source}' resizes with a filter that gst-torch lacks. The nearest is {found.interpolation},"
                " so its scores will differ a little.",
                file=sys.stderr,
            )
    return probe.size, found


class _Probe:
    def __init__(self, transform: Transform, source: str) -> None:
        self.transform = transform
        black, white, red = (transform(Image.new("RGB", (64, 64), colour)) for colour in ("black", "white", "red"))
        if black.dim() != 3 or len(black) not in (1, 3):
            raise ExportError(f"'{source}' does not take one colour or grey picture. Give a model that does.")
        self.size = Size(black.size(2), black.size(1))
        zero, full, of_red = (each[:, each.size(1) // 2, each.size(2) // 2].double() for each in (black, white, red))
        std = 255 / (full - zero)
        if not (std.isfinite() & (std > 0)).all():
            raise ExportError(f"The preprocessing of '{source}' makes no sense. Check its mean and std.")
        channels = "grey" if len(black) == 1 else "rgb" if of_red[0] > zero[0] else "bgr"
        mean, deviation = ([round(value, 3) + 0.0 for value in each.expand(3).tolist()] for each in (-zero * std, std))
        self.plain = Preprocessing("stretch", mean, deviation, channels)

    def best_fit(self) -> Preprocessing:
        side = max(self.size.width, self.size.height)
        guess = round(side / min(max(self._slope(), SMALLEST_CROP_SHARE), 1))
        shares = [
            side / filled for filled in (guess, guess - 1, guess + 1) if SMALLEST_CROP_SHARE <= side / filled <= 1
        ]
        # The corner of a flat picture shows the padding, if there is any.
        padding = self._levels(torch.zeros(3, 16, 1024))[:, -1, -1].mean()
        rough = replace(self.plain, crop_share=shares[0])
        modes = [replace(rough, resize=name) for name in RESIZES]
        modes = [replace(each, pad=round(float(padding))) if "letterbox" in each.resize else each for each in modes]
        every = (
            replace(mode, crop_share=share, interpolation=name)
            for mode in modes
            for share in shares
            for name in FILTERS
        )
        best = self._nearest(every, self.noise_for(rough))
        # Only now is it known which picture tells the two roundings of a crop apart.
        alike = (replace(mode, crop_share=best.crop_share, interpolation=best.interpolation) for mode in modes)
        return self._nearest(alike, self.noise_for(best))

    def noise_for(self, preprocessing: Preprocessing) -> Tensor:
        """A wide picture that is to be halved. What a crop cuts off on each side is then an odd number and a half."""
        filled = before_cropping(self.size, preprocessing.crop_share)
        width = self.size.width + filled.width // 4 * 4 + 3
        return torch.randint(256, (3, 2 * filled.height, 2 * width), generator=torch.Generator().manual_seed(0)).float()

    def distance(self, preprocessing: Preprocessing, pixels: Tensor) -> float:
        return self._distance(preprocessing, pixels, self._levels(pixels))

    def _nearest(self, candidates: Iterable[Preprocessing], pixels: Tensor) -> Preprocessing:
        theirs = self._levels(pixels)
        return min(candidates, key=lambda each: self._distance(each, pixels, theirs))

    def _distance(self, preprocessing: Preprocessing, pixels: Tensor, theirs: Tensor) -> float:
        ours = preprocess(pixels, self.size, replace(preprocessing, mean=(0, 0, 0), std=(1, 1, 1)))[0]
        return float((ours - theirs).abs().mean()) if ours.shape == theirs.shape else torch.inf

    def _slope(self) -> float:
        """The share of a ramp along the longer side that the input shows."""
        width, height = self.size.width, self.size.height
        ramp = torch.linspace(0, 255, 2 * max(width, height))
        levels = self._levels((ramp if width >= height else ramp[:, None]).expand(3, 2 * height, 2 * width))[0]
        line = levels[len(levels) // 2] if width >= height else levels[:, levels.size(1) // 2]
        middle = line[len(line) // 8 : len(line) - len(line) // 8]
        places = torch.arange(len(middle)) - (len(middle) - 1) / 2
        return float((places * middle).sum() / places.square().sum() / (2 * ramp[1]))

    def _levels(self, pixels: Tensor) -> Tensor:
        """What the transform makes of `pixels`, back on the scale of 0 to 255."""
        values = self.transform(Image.fromarray(pixels.round().byte().permute(1, 2, 0).contiguous().numpy()))
        mean, std = (torch.tensor(each[: len(values)]).view(-1, 1, 1) for each in (self.plain.mean, self.plain.std))
        return values * std + mean


def _smoothed(noise: Tensor) -> Tensor:
    return interpolate(noise[None, :, :4, :6], noise.shape[1:], mode="bilinear")[0]
