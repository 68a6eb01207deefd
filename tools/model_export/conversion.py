"""Saves a detector in the format asked for, and checks the saved file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from model_export import package, torchscript
from model_export.detector import Detector
from model_export.errors import ExportError, explained
from model_export.picture import preprocess
from model_export.request import Request
from model_export.verification import check_original, verify


def check_device(name: str) -> None:
    if name == "cpu":
        return
    if torch.version.cuda is None:
        raise ExportError(
            f"PyTorch {torch.__version__} here is built without CUDA. Use --device cpu, or export through ./run on"
            " the machine with the GPU."
        )
    index, count = torch.device(name).index or 0, torch.cuda.device_count()
    if index >= count:
        raise ExportError(f"There is no {name}: PyTorch sees {count} GPUs. Check nvidia-smi, or use --device cpu.")
    torch.cuda.set_device(index)
    # TF32's rounding would spoil the comparison with the original. The setting is not saved in the file.
    torch.backends.cudnn.allow_tf32 = False


def convert(detector: Detector, request: Request, pixels: Tensor, file: Path) -> float:
    """Writes `file` and returns its largest difference from the original model."""
    description = detector.description
    batches = detector.batches[:2]
    # The second image differs from the first, to expose a file that fills only one slot of a batch.
    views = [pixels.flip(2) if slot % 2 else pixels for slot in range(batches[-1])]
    images = torch.cat([preprocess(view, description.size, description.preprocessing) for view in views])
    with explained(f"The model cannot run at {description.size}", "Try the model's own size, or a smaller --size."):
        # The original runs at each batch size. A score's last bit varies with it, and can decide a tie in NMS.
        expected = {batch: detector.original(images[:batch]) for batch in batches}
    check_original(description, expected[batches[-1]])

    other_format = "Try TorchScript: export the model itself to a name that does not end in .pt2."
    problem, remedy = ("packaged", other_format) if request.wants_package else ("traced", "Try a .pt2 output.")
    with explained(f"The model cannot be {problem} by PyTorch {torch.__version__}", remedy):
        model = detector.prepare(images[:1])
        metadata = description.to_json(torch.__version__)
        device = torch.device(request.device)
        if request.wants_package:
            dtype = torch.float16 if request.in_fp16 else torch.float32
            package.save(model, images[:1], detector.batches, device, dtype, metadata, file)
            run = package.load(file, device, dtype)
        else:
            assert isinstance(model, nn.Module)
            torchscript.save(model, images[:1], device, metadata, file)
            run = torchscript.load(file, device, takes_list=description.layout == "torchvision")
        return max(verify(description, run(images[:size]), expected[size], size, request.in_fp16) for size in batches)
