"""Each lowering rule means what PyTorch's operator does."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from network_runs import run_model

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")

CHANNELS = 16
HEIGHT, WIDTH = 11, 14


def resized(mode, **options):
    return lambda x: functional.interpolate(x, mode=mode, **options)


def trained_batch_norm():
    layer = nn.BatchNorm2d(CHANNELS)
    for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        nn.init.uniform_(values, 0.5, 2)
    return nn.Sequential(nn.ReLU(), layer)


def elementwise():
    prelu = nn.PReLU(CHANNELS)
    nn.init.normal_(prelu.weight)
    return [
        *(prelu, nn.PReLU(), trained_batch_norm(), nn.GELU(), nn.GELU("tanh"), nn.Mish(), nn.Softplus(), torch.erf),
        lambda x: x * functional.softplus(x).tanh(),
        lambda x: x * functional.hardsigmoid(x),
        lambda x: (x.abs() + 1).rsqrt() + (x.square() + 1).reciprocal() + x.abs().sqrt(),
        lambda x: x**3 + (x.clamp_min(1) ** -0.5) + x.clamp_max(-1) ** -1 + x.clip(1, 2) ** 0.5,
        lambda x: torch.maximum(x, x.tanh()) - torch.minimum(x.exp(), x[:, :1]),
    ]


def resampling():
    order = torch.randperm(CHANNELS)
    return [
        *(resized(mode, size=(17, 9)) for mode in ("nearest", "nearest-exact", "bilinear")),
        *(resized(mode, scale_factor=(1.7, 2)) for mode in ("nearest", "nearest-exact", "bilinear")),
        *(resized("bilinear", size=size, align_corners=True) for size in ((22, 28), (1, 5))),
        *(nn.AdaptiveAvgPool2d(size) for size in (1, (3, 4), (12, 7))),
        *(nn.ConstantPad2d((1, -2, 0, 3), 0.5), nn.ReflectionPad2d((2, 1, 0, 3)), nn.ReplicationPad2d((1, 2, 3, 0))),
        lambda x: x * x.mean((2, 3), keepdim=True).sigmoid() + x.sum(1, keepdim=True),
        lambda x: x.flip(1, 3).repeat(1, 2, 1, 3).index_select(1, order),
    ]


def shapes():
    return [
        *(nn.ChannelShuffle(2), nn.ChannelShuffle(4), nn.PixelShuffle(2)),
        lambda x: functional.pixel_unshuffle(x.narrow(2, 1, 10), 2),
        lambda x: x[:, :, :1].expand(-1, -1, 5, -1),
        lambda x: x[:, :1].expand_as(x),
        lambda x: torch.cat(x.unflatten(1, (2, -1)).unbind(1), 3),
        lambda x: x[:, None, :, :, None].squeeze((1, 2, 4)),
    ]


def layers():
    squeeze, projection = nn.Linear(CHANNELS, CHANNELS), torch.rand(WIDTH)
    return [
        *(nn.MaxPool2d(*window, ceil_mode=True) for window in ((3, 2), (2, 2, 1), (7, 3, 2))),
        *(nn.AvgPool2d(3, 2, 1, up, counts) for up in (False, True) for counts in (False, True)),
        nn.Sequential(nn.Conv2d(CHANNELS, 1, 1), nn.Conv2d(1, 4, 3), nn.Conv2d(4, 4, 3, groups=4)),
        nn.AvgPool2d(2, divisor_override=3),
        nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(CHANNELS, 8, 3, 2), nn.ReLU6()),
        nn.Sequential(nn.ConstantPad2d((0, 1, 0, 1), -np.inf), nn.MaxPool2d(2, 1)),
        nn.Conv2d(CHANNELS, 8, (3, 5), padding="same", dilation=(2, 1)),
        nn.Conv2d(CHANNELS, 3 * CHANNELS, 3, groups=CHANNELS),
        *(nn.ConvTranspose2d(CHANNELS, 8, *window) for window in ((2, 2), (4, 2, 1), (3, 2, 1, 1), (3, 1), (5, 3, 4))),
        *(nn.ConvTranspose2d(CHANNELS, CHANNELS, 4, 2, 1, groups=groups) for groups in (2, CHANNELS)),
        lambda x: x * squeeze(x.mean((2, 3))).sigmoid()[:, :, None, None],
        lambda x: (x.softmax(3) @ projection)[..., None] + functional.linear(x.softmax(3), projection[None]),
    ], [squeeze]


def on_tokens(function):
    """Gives the function a row of channels for each pixel."""
    return lambda x: function(x.flatten(2).transpose(1, 2)).transpose(1, 2)[..., None]


def deformable(x, stacks, align_corners):
    """Two heads, with two points on each of two levels."""
    maps = x.flatten(0, 1).unflatten(0, (-1, CHANNELS // 2))
    queries = x.flatten(2).transpose(1, 2).unflatten(2, (2, -1)).transpose(1, 2).flatten(0, 1)
    samples = [
        functional.grid_sample(level, points.unflatten(2, (2, 2)) * 0.8, align_corners=align_corners)
        for level, points in zip((maps, maps[:, :, ::2, 1:]), queries.chunk(2, 2), strict=True)
    ]
    joined = torch.stack(samples, -2).flatten(-2) if stacks else torch.cat(samples, -1)
    return (joined * queries[:, None, :, :4].softmax(-1)).sum(-1).reshape(x.shape)


def transformers():
    norm, wide, narrow = nn.LayerNorm(CHANNELS), nn.Linear(CHANNELS, 40), nn.Linear(40, CHANNELS)
    large, point = nn.Conv2d(CHANNELS, 8, 3, 2, 1), nn.Conv2d(CHANNELS, 8, 1, 2, bias=False)
    for values in norm.parameters():
        nn.init.normal_(values)
    tokens = HEIGHT * WIDTH
    scale, bias, allowed = torch.randn(CHANNELS), torch.randn(2, tokens, tokens), torch.rand(tokens, tokens) > 0.5
    attend = functional.scaled_dot_product_attention

    def in_heads(function):
        return on_tokens(lambda x: function(x.unflatten(2, (2, -1)).transpose(1, 2)).transpose(1, 2).flatten(2))

    def in_batched_products(x):
        rows = x.flatten(0, 1)
        scores = (torch.bmm(rows, rows.mT).view(-1, 2, tokens, tokens) + bias).flatten(0, 1)
        return torch.bmm(scores.softmax(-1), rows).view(x.shape)

    def with_anchors_made_in_place(x):
        anchors = torch.ones(x.shape[-1])
        early = x * anchors.cumsum(0)
        anchors[::2] /= 4
        return early + anchors

    return [
        nn.Conv2d(CHANNELS, 8, (3, 4), (3, 4)),
        lambda x: large(x) + point(x),
        with_anchors_made_in_place,
        lambda x: x.sin() + x.cos() + x.sigmoid().log(),
        on_tokens(lambda x: norm(x + narrow(functional.gelu(wide(norm(x)))) * scale)),
        on_tokens(lambda x: functional.layer_norm(x, [CHANNELS]).masked_fill(allowed[:, :1], 2)),
        in_heads(lambda x: attend(x, x.flip(2), x, scale=0.7)),
        in_heads(lambda x: attend(x, x, x, allowed)),
        in_heads(lambda x: (x @ x.mT / 3 + bias).softmax(-1, dtype=torch.float32) @ x),
        in_heads(lambda x: (x.mT @ (x[:, :, :9] @ x.mT * 0.5).softmax(-1).mT).mT),
        in_heads(in_batched_products),
        lambda x: deformable(x, False, False),
        lambda x: deformable(x, True, True),
    ], [norm, wide, narrow, large, point]


def lookalikes():
    """Each is close to what a plan runs, and must be left to LibTorch."""

    def writes_the_picture_into_a_constant(x):
        total = torch.ones(x.shape)
        total[:, ::2] += x[:, ::2]
        return total * 2

    def changes_a_constant_after_its_use(x):
        offset = torch.ones(x.shape[-1])
        early = x * offset
        offset[::2] += 2
        return early + offset

    def keeps_the_weights(x):
        weights = (x @ x.mT).softmax(-1)
        return weights @ x + weights[..., :1]

    return [
        *(writes_the_picture_into_a_constant, changes_a_constant_after_its_use, keeps_the_weights),
        lambda x: (x @ x.mT).softmax(2) @ x,
        lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
        lambda x: functional.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False).mean(-1, keepdim=True),
    ]


class Branches(nn.Module):
    """Each branch lies between two layers, where a GPU has fp16."""

    def __init__(self, branches, shared):
        super().__init__()
        self.stem = nn.Conv2d(3, CHANNELS, 3, 2, 1)
        self.branches = branches
        self.owned = nn.ModuleList([*shared, *(each for each in branches if isinstance(each, nn.Module))])
        self.ends = nn.ModuleList(nn.LazyConv2d(24, 1) for _ in branches)

    def forward(self, pictures):
        x = self.stem(pictures) * 2
        return tuple(end(branch(x)) for branch, end in zip(self.branches, self.ends, strict=True))


def planned_share(model, device, tmp_path):
    """Checks the results too."""
    pictures = torch.rand(2, 3, 2 * HEIGHT, 2 * WIDTH) * 2 - 1
    with torch.no_grad():
        expected = model(pictures)
        torch.jit.trace(model.requires_grad_(False), pictures, check_trace=False).save(tmp_path / "model.torchscript")
    run = run_model(tmp_path / "model.torchscript", pictures.permute(0, 2, 3, 1).numpy(), tmp_path, device)
    assert run.warnings == []
    tolerance = 1e-5 if run.precision == "fp32" else 1e-2
    for branch, (found, wanted) in enumerate(zip(run.outputs.values(), expected, strict=True)):
        np.testing.assert_allclose(
            found, wanted, atol=tolerance * float(wanted.abs().max()), err_msg=f"branch {branch}"
        )
    return run.planned


def test_the_operators_of_mobile_networks_are_planned_and_right(device, tmp_path):
    torch.manual_seed(0)
    with_weights, shared = layers()
    model = Branches([*elementwise(), *resampling(), *shapes(), *with_weights], shared).eval()
    assert planned_share(model, device, tmp_path) == 1


def test_the_operators_of_transformers_are_planned_and_right(device, tmp_path):
    torch.manual_seed(0)
    assert planned_share(Branches(*transformers()).eval(), device, tmp_path) == 1


def test_what_only_looks_like_them_is_right_too(device, tmp_path):
    torch.manual_seed(0)
    # Enough layers follow for a plan to be worth its while.
    model = Branches([*lookalikes(), *[nn.Identity()] * 30], []).eval()
    assert 0 < planned_share(model, device, tmp_path) < 1
