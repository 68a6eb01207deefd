"""Folds batch norms into their convolutions. TorchScript and Inductor do not recognise frozen batch norms."""

import copy

import torch
from torch import Tensor, nn


def fold_batch_norms(network: nn.Module, example: Tensor) -> None:
    for name, convolution in _convolutions_before_norms(network, example).items():
        norm = copy.deepcopy(network.get_submodule(name)).double()
        # The norm is affine in each channel, so two points give its scale and shift, whatever its epsilon.
        zeros = torch.zeros(1, convolution.out_channels, 1, 1, dtype=torch.float64)
        shift = norm(zeros).flatten()
        scale = norm(zeros + 1).flatten() - shift
        if convolution.bias is not None:
            shift += convolution.bias * scale
        convolution.weight = nn.Parameter((convolution.weight * scale.view(-1, 1, 1, 1)).float())
        convolution.bias = nn.Parameter(shift.float())
        network.set_submodule(name, nn.Identity())


def _convolutions_before_norms(network: nn.Module, example: Tensor) -> dict[str, nn.Conv2d]:
    """Runs the network to see which convolution feeds each norm, since names differ between backbones."""
    names = {module: name for name, module in network.named_modules()}
    pairs: dict[str, nn.Conv2d] = {}
    latest: tuple[nn.Conv2d, Tensor] | None = None

    def observe(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal latest
        if isinstance(module, nn.Conv2d):
            latest = module, output
        elif latest is not None and inputs[0] is latest[1]:
            pairs[names[module]] = latest[0]

    # Norms are matched by class name, since each library defines its own frozen batch norm.
    watched = [each for each in names if isinstance(each, nn.Conv2d) or type(each).__name__.endswith("BatchNorm2d")]
    hooks = [module.register_forward_hook(observe) for module in watched]
    network(example)
    for hook in hooks:
        hook.remove()
    return pairs
