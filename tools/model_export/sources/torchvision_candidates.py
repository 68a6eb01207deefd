"""torchvision's detectors with static shapes, as torch.export needs. torchdetect applies the threshold and NMS."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchvision.models import detection

from model_export.sources.static_boxes import clip, decode, gather_rows, nms_keep_mask, roi_align
from model_export.untyped import Model

CANDIDATES = 2000
SMALLEST_SIDE = 1e-2


class Candidates(nn.Module):
    """Maps images [B,3,H,W] to the best rows [B,N,6] of corners, score and class. Padding rows score 0."""

    anchors: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, model: Model, example: Tensor) -> None:
        super().__init__()
        self.model = model
        self.height, self.width = example.shape[2:]
        self.two_stage = hasattr(model, "rpn")
        padded, _ = model.transform(list(example))
        self.padding = (0, padded.tensors.size(3) - self.width, 0, padded.tensors.size(2) - self.height)
        self.register_buffer("mean", torch.tensor(model.transform.image_mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(model.transform.image_std).view(3, 1, 1))

        features = model.backbone(padded.tensors)
        generator = (model.rpn if self.two_stage else model).anchor_generator
        self.register_buffer("anchors", generator(padded, list(features.values()))[0])
        counts = zip(features.values(), generator.num_anchors_per_location(), strict=True)
        self.level_sizes = [level.size(2) * level.size(3) * count for level, count in counts]
        if self.two_stage:
            # The pooler works out its scales and its choice of level on its first run.
            model.roi_heads.box_roi_pool(features, [torch.tensor([[0.0, 0, 8, 8]])], padded.image_sizes)

    def forward(self, images: Tensor) -> Tensor:
        features = self.features_of(images)
        if self.two_stage:
            return self.rows_from_regions(features)
        outputs = self.model.head(list(features.values()))
        logits, offsets = outputs["cls_logits"], outputs["bbox_regression"]
        if isinstance(self.model, detection.ssd.SSD):
            scores = _keep_top_k(logits.softmax(2)[..., 1:].transpose(1, 2), self.model.topk_candidates).transpose(1, 2)
            boxes = decode(offsets, self.anchors, self.model.box_coder)
            return self._top_rows(boxes, scores, first_class=1)
        scores = logits.sigmoid()
        if isinstance(self.model, detection.FCOS):
            scores = (scores * outputs["bbox_ctrness"].sigmoid()).sqrt()
            centres = (self.anchors[:, :2] + self.anchors[:, 2:]) / 2
            sides = self.anchors[:, 2:] - self.anchors[:, :2]
            boxes = torch.cat([centres - offsets[..., :2] * sides, centres + offsets[..., 2:] * sides], 2)
        else:
            boxes = decode(offsets, self.anchors, self.model.box_coder)
        levels = [
            _keep_top_k(each.flatten(1), self.model.topk_candidates) for each in scores.split(self.level_sizes, 1)
        ]
        return self._top_rows(boxes, torch.cat(levels, 1).view_as(scores), first_class=0)

    def features_of(self, images: Tensor) -> dict[str, Tensor]:
        features: dict[str, Tensor] = self.model.backbone(pad((images - self.mean) / self.std, self.padding))
        return features

    def rows_from_regions(self, features: dict[str, Tensor]) -> Tensor:
        heads = self.model.roi_heads
        regions, present = self._propose(list(features.values()))
        pooler = heads.box_roi_pool
        levels = [level for name, level in features.items() if name in pooler.featmap_names]
        logits, offsets = heads.box_predictor(heads.box_head(roi_align(levels, regions, pooler).flatten(0, 1)))
        count, classes = regions.size(1), logits.size(1)
        boxes = decode(offsets.view(-1, count, classes, 4)[:, :, 1:], regions.unsqueeze(2), heads.box_coder)
        boxes = clip(boxes, self.width, self.height)
        usable = present.unsqueeze(2) & (boxes[..., 2:] - boxes[..., :2] >= SMALLEST_SIDE).all(3)
        scores = logits.view(-1, count, classes).softmax(2)[..., 1:] * usable
        return self._top_rows(boxes, scores, first_class=1)

    def _propose(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns the regions [B,R,4], and which of them are not padding."""
        rpn = self.model.rpn
        count = min(rpn.pre_nms_top_n(), max(self.level_sizes))
        boxes, logits = [], []
        anchors_by_level = torch.split(self.anchors, self.level_sizes)
        for objectness, offsets, anchors in zip(*rpn.head(features), anchors_by_level, strict=True):
            best, indices = objectness.permute(0, 2, 3, 1).flatten(1).topk(min(count, len(anchors)))
            offsets = offsets.permute(0, 2, 3, 1).flatten(1).unflatten(1, (-1, 4))
            level = clip(
                decode(gather_rows(offsets, indices), anchors[indices], rpn.box_coder), self.width, self.height
            )
            # Empty boxes pad a small level, so that NMS runs on all levels at once.
            boxes.append(pad(level, (0, 0, 0, count - best.size(1))))
            logits.append(pad(best, (0, count - best.size(1))))
        regions, proposal_logits = torch.stack(boxes, 1), torch.stack(logits, 1)
        usable = (regions[..., 2:] - regions[..., :2] >= rpn.min_size).all(3) & (
            proposal_logits.sigmoid() >= rpn.score_thresh
        )
        proposal_logits = torch.where(
            nms_keep_mask(regions, usable, rpn.nms_thresh), proposal_logits, -torch.inf
        ).flatten(1)
        proposal_logits, indices = proposal_logits.topk(min(rpn.post_nms_top_n(), proposal_logits.size(1)))
        return gather_rows(regions.flatten(1, 2), indices), proposal_logits > -torch.inf

    def _top_rows(self, boxes: Tensor, scores: Tensor, first_class: int) -> Tensor:
        """`scores` is [B,A,C]. `boxes` is [B,A,4], or [B,A,C,4] where each class has its own."""
        classes = scores.size(2)
        best, indices = scores.flatten(1).topk(min(CANDIDATES, scores.size(1) * classes))
        chosen = (
            gather_rows(boxes.flatten(1, 2), indices) if boxes.dim() == 4 else gather_rows(boxes, indices // classes)
        )
        columns = torch.stack([best, (indices % classes + first_class).float()], 2)
        return torch.cat([clip(chosen, self.width, self.height), columns], 2)


def _keep_top_k(scores: Tensor, count: int) -> Tensor:
    """Zeroes all but the best `count` along the last dimension."""
    if scores.size(-1) <= count:
        return scores
    return scores * (scores >= scores.topk(count).values[..., -1:])
