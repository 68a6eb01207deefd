"""Small untrained detectors whose outputs still depend on the picture, saved as their users would save them.

`seeded_models.py CONFIGURATION IMAGES.pt FOLDER` writes an Ultralytics checkpoint, and its output for those images.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

CLASSES = 3


def enliven(model: nn.Module, run: Callable[..., object], channels: int = 3) -> None:
    """Fits the batch norms to noise. Without that, signals fade and every candidate gets the same score."""
    model.eval()
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        # Small scales keep a deep random network from amplifying rounding errors.
        nn.init.uniform_(norm.weight, 0.2, 0.4)
        nn.init.normal_(norm.bias, 0.3, 0.1)
    with torch.no_grad():
        run(nn.functional.interpolate(torch.rand(4, channels, 8, 8), (128, 128), mode="bilinear"))
    for norm in norms:
        norm.running_var += 0.1 * norm.running_var.mean()
    model.eval()


def hugging_face_folder(name: str, folder: Path) -> Path:
    import transformers

    torch.manual_seed(0)
    model = getattr(transformers, f"{name}ForObjectDetection")(_hugging_face_config(name))
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.reset_parameters()
            layer.weight.data *= 1.7  # which keeps a signal's variance from layer to layer
    enliven(model, model)
    model.save_pretrained(folder)
    return folder


def _hugging_face_config(name: str) -> object:
    import transformers

    make = getattr(transformers, f"{name}Config")
    if name == "Yolos":
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
        return make(**sizes, image_size=[64, 96], num_detection_tokens=10, num_labels=CLASSES)
    common = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "encoder_layers": 1, "decoder_layers": 2}
    common |= {"num_queries": 10, "num_labels": CLASSES, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    stages = {"depths": [1] * 4, "hidden_sizes": [16] * 4, "embedding_size": 16, "out_indices": [2, 3, 4]}
    if name not in ("RTDetr", "RTDetrV2", "DFine"):
        return make(backbone_config=transformers.ResNetConfig(**stages), **common)
    widths = {"encoder_in_channels": [16] * 3, "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    return make(backbone_config=transformers.RTDetrResNetConfig(**stages), **widths, **common)


def owl_folder(name: str, folder: Path) -> Path:
    """`name` is OwlViT or Owlv2. Its input is 64x64, and each byte of a prompt is a token."""
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    letters = sorted(ByteLevel.alphabet())
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocabulary, [], pad_token="!", model_max_length=16)
    images = getattr(transformers, f"{name}ImageProcessor")(size={"height": 64, "width": 64})
    getattr(transformers, f"{name}Processor")(images, tokenizer).save_pretrained(folder)

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    text = sizes | {"vocab_size": len(tokens), "bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    vision = sizes | {"image_size": 64, "patch_size": 16}
    config = getattr(transformers, f"{name}Config")(text_config=text, vision_config=vision, projection_dim=32)
    model = getattr(transformers, f"{name}ForObjectDetection")(config)
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.reset_parameters()
    nn.init.constant_(model.class_head.logit_shift.bias, -1)
    model.save_pretrained(folder)
    return folder


def torchvision_model(name: str, **options: object) -> nn.Module:
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, num_classes=CLASSES, **options)
    for layer_name, layer in model.named_modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and not layer_name.startswith("backbone"):
            layer.reset_parameters()
    if not name.startswith("ssd300"):  # which has no batch norms
        enliven(model, model.backbone)
    return model.eval()


def ultralytics_checkpoint(configuration: str, file: Path, channels: int = 3) -> None:
    from ultralytics.nn import tasks

    torch.manual_seed(0)
    kinds = {
        "-seg": "Segmentation",
        "-pose": "Pose",
        "-obb": "OBB",
        "-cls": "Classification",
        "rtdetr": "RTDETRDetection",
    }
    kind = next((kind for mark, kind in kinds.items() if mark in configuration), "Detection")
    model = getattr(tasks, f"{kind}Model")(configuration, ch=channels, nc=CLASSES, verbose=False)
    for layer in model.model[-1].modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.requires_grad:
            layer.reset_parameters()
    enliven(model, model, channels)
    model.names = dict(enumerate(["cat", "dog", "émeu"]))
    torch.save({"model": None, "ema": model.half(), "train_args": {"imgsz": 160}}, file)


def ultralytics_output(checkpoint: Path, images: torch.Tensor) -> list[torch.Tensor]:
    """The rows that Ultralytics' own loader and model give, and then any prototypes."""
    from ultralytics.nn.tasks import load_checkpoint

    output = load_checkpoint(checkpoint)[0](images)
    while not torch.is_tensor(output[0]):
        output = output[0]
    return [each.detach() for each in output[:2] if torch.is_tensor(each)]


def main(configuration: str, images_file: Path, folder: Path) -> None:
    images = torch.load(images_file)
    folder.mkdir(exist_ok=True)
    ultralytics_checkpoint(configuration, folder / "model.pt", images.size(1))
    torch.save(ultralytics_output(folder / "model.pt", images), folder / "output.pt")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
