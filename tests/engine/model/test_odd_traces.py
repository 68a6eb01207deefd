"""Hand-written modules whose traces do unusual things."""

import pytest

from reference import json_lines, launch

torch = pytest.importorskip("torch")


def box_with_score(score):
    rows = torch.tensor([[[8.0, 8, 24, 24, 1, 0]]]).expand(score.size(0), 1, 6)
    return rows * torch.stack([torch.ones_like(score)] * 4 + [score] * 2, 1).unsqueeze(1)


class TakesBytes(torch.nn.Module):
    dtype = torch.uint8

    def forward(self, images):
        return box_with_score(images.float().mean((1, 2, 3)) / 255)


class WritesThroughAView(torch.nn.Module):
    dtype = torch.float32

    def forward(self, images):
        doubled = images * 2
        doubled.view(images.size(0), -1).mul_(0.5)
        return box_with_score(doubled.mean((1, 2, 3)))


class WritesAConstant(torch.nn.Module):
    dtype = torch.float32

    def __init__(self):
        super().__init__()
        self.scratch = torch.zeros(1, 3, 256, 256)

    def forward(self, images):
        self.scratch.copy_(images)
        delay = sum(images.sin().mean() for _ in range(5)) * 0
        return box_with_score(self.scratch.mean((1, 2, 3)) + delay)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("module", [TakesBytes, WritesThroughAView, WritesAConstant])
def test_scores_each_frame_by_its_own_brightness(module, device, tmp_path):
    model, frames = tmp_path / "model", tmp_path / "frames"
    torch.jit.trace(module(), torch.zeros(1, 3, 256, 256, dtype=module.dtype), check_trace=False).save(model)
    greys = range(100, 250)
    frames.write_bytes(b"".join(bytes([grey]) * 16 for grey in greys))
    lines = json_lines(
        launch(
            f'filesrc location="{frames}" ! rawvideoparse format=gray8 width=4 height=4 colorimetry=1:0:0:0 '
            f'! torchdetect model="{model}" layout=end2end device={device} ! torchpublish ! fakesink'
        )
    )
    scores = [line["objects"][0]["confidence"] for line in lines]
    assert scores == pytest.approx([grey / 255 for grey in greys], abs=0.001)
