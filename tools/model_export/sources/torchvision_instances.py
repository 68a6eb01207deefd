"""Mask R-CNN and Keypoint R-CNN with static shapes. Their last head sees only the boxes that NMS has kept."""

import math

import torch
from torch import Tensor
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from model_export.sources.static_boxes import gather_rows, nms_keep_mask, roi_align
from model_export.sources.torchvision_candidates import Candidates
from model_export.untyped import Model

# A heatmap has 56 cells a side, so two samples for each cell find its peak.
COARSE_SAMPLES = 112
CUBIC = -0.75  # PyTorch's parameter of bicubic interpolation
CUBIC_REACH = 2


class UnpastedTransform(GeneralizedRCNNTransform):  # type: ignore[misc]
    """Leaves each mask at the size of the model's own grid. The input must be of a size that is not resized."""

    def postprocess(
        self,
        result: list[dict[str, Tensor]],
        image_shapes: list[tuple[int, int]],
        original_image_sizes: list[tuple[int, int]],
    ) -> list[dict[str, Tensor]]:
        return result


class Instances(Candidates):
    """Gives rows [B,N,6] after NMS, and then masks [B,N,1,h,w] over their boxes or keypoints [B,N,K,3]."""

    def __init__(self, model: Model, example: Tensor) -> None:
        super().__init__(model, example)
        heads = model.roi_heads
        pooler = heads.mask_roi_pool if heads.has_mask() else heads.keypoint_roi_pool
        # It reads the same features as the pooler of boxes, which has worked these out.
        pooler.scales, pooler.map_levels = heads.box_roi_pool.scales, heads.box_roi_pool.map_levels

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        heads = self.model.roi_heads
        features = self.features_of(images)
        rows = self._suppressed(self.rows_from_regions(features))
        boxes, count = rows[..., :4], rows.size(1)

        def pooled(pooler: Model) -> Tensor:
            levels = [level for name, level in features.items() if name in pooler.featmap_names]
            return roi_align(levels, boxes, pooler).flatten(0, 1)

        if heads.has_mask():
            logits = heads.mask_predictor(heads.mask_head(pooled(heads.mask_roi_pool))).unflatten(0, (-1, count))
            classes = rows[..., 5, None, None, None].long().expand(-1, -1, 1, *logits.shape[3:])
            return rows, logits.gather(2, classes).sigmoid()
        heatmaps = heads.keypoint_predictor(heads.keypoint_head(pooled(heads.keypoint_roi_pool)))
        return rows, keypoints_in(heatmaps.unflatten(0, (-1, count)), boxes, max(self.width, self.height))

    def _suppressed(self, rows: Tensor) -> Tensor:
        heads = self.model.roi_heads
        scores = rows[..., 4]
        kept = nms_keep_mask(rows[..., :4], scores > 0, heads.nms_thresh, rows[..., 5])
        best, indices = (scores * kept).topk(min(heads.detections_per_img, rows.size(1)))
        chosen = gather_rows(rows, indices)
        return torch.cat([chosen[..., :4], best.unsqueeze(2), chosen[..., 5:]], 2)


def keypoints_in(heatmaps: Tensor, boxes: Tensor, longest_side: int) -> Tensor:
    """Maps heatmaps [B,N,K,S,S] over boxes [B,N,4] to each keypoint's x, y and confidence.

    torchvision resizes a heatmap to the pixels of its box, and takes the highest. This tries evenly spaced pixels
    first, and then all those around the best of them.
    """
    cells = heatmaps.size(4)
    taps = torch.arange(-CUBIC_REACH, cells + CUBIC_REACH, device=boxes.device)
    edged = heatmaps.index_select(3, taps.clamp(0, cells - 1)).index_select(4, taps.clamp(0, cells - 1))
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1).unsqueeze(2)
    pixels = sides.ceil().unsqueeze(4)

    def highest_among(places: Tensor) -> tuple[Tensor, Tensor]:
        """`places` [B,N,1 or K,2,P] has the columns and the lines to try. Returns the best pixel and its value."""
        places = torch.minimum(places.clamp(min=0), pixels - 1)
        across, down = _cubic_weights(((places + 0.5) * (cells / pixels) - 0.5).unsqueeze(5) - taps).unbind(3)
        value, index = (down @ edged @ across.transpose(3, 4)).flatten(3).max(3)
        indices = torch.stack([index % places.size(4), index // places.size(4)], 3).unsqueeze(4)
        return places.expand(-1, -1, heatmaps.size(2), -1, -1).gather(4, indices), value

    steps = torch.arange(COARSE_SAMPLES, device=boxes.device) + 0.5
    near, _ = highest_among((steps * (pixels / COARSE_SAMPLES).clamp(min=1)).floor())
    reach = math.ceil(longest_side / COARSE_SAMPLES)
    best, logits = highest_among(near + torch.arange(-reach, reach + 1, device=boxes.device))
    points = ((best + 0.5) / pixels).squeeze(4) * sides + boxes[..., :2].unsqueeze(2)
    return torch.cat([points, logits.sigmoid().unsqueeze(3)], 3)


def _cubic_weights(offsets: Tensor) -> Tensor:
    """Each of the two pieces is 0 at the ends of its range."""
    near, far = offsets.abs().clamp(max=1), offsets.abs().clamp(1, CUBIC_REACH)
    return ((CUBIC + 2) * near - (CUBIC + 3)) * near * near + 1 + CUBIC * (((far - 5) * far + 8) * far - 4)
