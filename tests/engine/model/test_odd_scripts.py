"""Scripts that use what TorchScript has beyond the dispatcher's operators give what PyTorch does."""

from typing import NamedTuple

import pytest

from reference import json_lines, launch

torch = pytest.importorskip("torch")
SIDE = 32


class Pair(NamedTuple):
    score: torch.Tensor
    rounds: int


@torch.jit.script
class Scale:
    def __init__(self, factor: float):
        self.factor = factor


def halved(values):
    return values / 2


class Builtins(torch.nn.Module):
    def forward(self, images, gain: float = 0.5, mask: torch.Tensor | None = None):
        with torch.no_grad():
            pair = Pair(images.mean([1, 2, 3]), images.size(2) // 8)
        if mask is not None:
            pair = Pair(pair.score * mask, 0)
        parts: dict[str, torch.Tensor] = {}
        while len(parts) < pair.rounds:
            parts[f"part {len(parts)}"] = pair.score * Scale(float(len(parts))).factor / 8
        chosen: list[torch.Tensor] = []
        for name, part in parts.items():
            if name.endswith("1"):
                continue
            chosen.append(part)
        score = torch.jit.wait(torch.jit.fork(halved, torch.stack(chosen).sum(0))) + gain * pair.score
        return rows_with(score)


class Counting(torch.nn.Module):
    """Its score is right only if both of its counts last from one run to the next."""

    def __init__(self):
        super().__init__()
        self.runs = 0
        self.register_buffer("total", torch.zeros(1))

    def forward(self, images):
        self.runs += 1
        self.total.add_(1)
        return rows_with(images.mean([1, 2, 3]) * self.total / self.runs)


def rows_with(score):
    box = torch.tensor([8.0, 8.0, 24.0, 24.0]).expand(score.size(0), 4)
    return torch.cat([box, score.unsqueeze(1), torch.zeros(score.size(0), 1)], 1).unsqueeze(1)


@pytest.mark.parametrize("module", [Builtins, Counting])
def test_gives_pytorchs_scores(module, device, tmp_path):
    model, frames = tmp_path / "model", tmp_path / "frames"
    torch.jit.script(module()).save(model)
    greys = range(150, 250, 10)
    frames.write_bytes(b"".join(bytes([grey]) * 16 for grey in greys))
    lines = json_lines(
        launch(
            f'filesrc location="{frames}" ! rawvideoparse format=gray8 width=4 height=4 colorimetry=1:0:0:0 '
            f'! torchdetect model="{model}" layout=end2end input-size={SIDE}x{SIDE} device={device} '
            "! torchpublish ! fakesink"
        )
    )
    expected = [module()(torch.full((1, 3, SIDE, SIDE), grey / 255))[0, 0, 4].item() for grey in greys]
    assert [line["objects"][0]["confidence"] for line in lines] == pytest.approx(expected, abs=0.001)
