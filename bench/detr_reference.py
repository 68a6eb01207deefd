"""Prints what Transformers' own code finds with a DETR: detr_reference.py MODEL FOLDER WIDTH HEIGHT."""

import json
import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection


@torch.inference_mode()
def main(source: str, folder: str, width: str, height: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    processor = AutoImageProcessor.from_pretrained(source, size={"width": int(width), "height": int(height)})
    model = AutoModelForObjectDetection.from_pretrained(source).to(device).eval()
    for frame, path in enumerate(sorted(Path(folder).glob("*.png"))):
        picture = Image.open(path).convert("RGB")
        outputs = model(**processor(images=picture, return_tensors="pt").to(device))
        found = processor.post_process_object_detection(outputs, 0.001, [picture.size[::-1]])[0]
        objects = [
            {"label": model.config.id2label[label], "confidence": score, "x": x, "y": y}
            | {"width": right - x, "height": bottom - y}
            for label, score, (x, y, right, bottom) in zip(
                found["labels"].tolist(), found["scores"].tolist(), found["boxes"].tolist(), strict=True
            )
        ]
        print(json.dumps({"frame": frame, "width": picture.width, "height": picture.height, "objects": objects}))


if __name__ == "__main__":
    main(*sys.argv[1:])
