"""Prints the class that a model's own Python gives each crop: classify_crops.py MODEL CROPS.json.

The file lists each crop as a picture's path and a box's corners.
"""

import json
import sys
from pathlib import Path

import timm
import torch
import transformers
from PIL import Image


@torch.inference_mode()
def main(source: str, crops: str) -> None:
    if source.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{source}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

        def logits(crop: Image.Image) -> torch.Tensor:
            return model(transform(crop)[None])
    else:
        model = transformers.AutoModelForImageClassification.from_pretrained(source).eval()
        processor = transformers.AutoImageProcessor.from_pretrained(source)

        def logits(crop: Image.Image) -> torch.Tensor:
            return model(**processor(crop, return_tensors="pt")).logits

    for path, box in json.loads(Path(crops).read_text()):
        confidence, best = logits(Image.open(path).convert("RGB").crop(box))[0].softmax(0).max(0)
        print(json.dumps({"class_id": best.item(), "confidence": confidence.item()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
