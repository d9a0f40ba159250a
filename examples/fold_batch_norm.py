"""Folds each BatchNorm of a ResNet into the convolution before it, in an exported program."""

import fxpart.fx
import torch
import torchvision

PATTERN = """
aten.batch_norm(aten.conv2d(x, weight, bias?, stride: _, padding: _, dilation: _, groups: _),
                gamma?, beta?, mean, variance, False, _, eps: _)
"""


def fold(
    match: fxpart.fx.Site,
    x: torch.Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    eps: float,
) -> torch.Tensor:
    """`x` is traced. The weights are real tensors, so their arithmetic runs now and its results become new weights."""
    weight, bias = match.stored("weight"), match.stored("bias")
    gamma, beta, mean, variance = map(match.stored, ["gamma", "beta", "mean", "variance"])
    scale = (variance + eps).rsqrt() * (1 if gamma is None else gamma)
    shift = ((0 if bias is None else bias) - mean) * scale + (0 if beta is None else beta)
    return torch.conv2d(x, weight * scale.view(-1, 1, 1, 1), shift, stride, padding, dilation, groups)


if __name__ == "__main__":
    model, image = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
    program = torch.export.export(model, (image,))
    report = fxpart.fx.rewrite(program, PATTERN, fold)
    fxpart.fx.rewrite(program, recipes=["cleanup"])
    torch.testing.assert_close(program.module()(image), model(image), rtol=1e-4, atol=1e-4)
    print(f"{len(report.steps[0].replaced)} folded; {len(model.state_dict())} tensors became {len(program.state_dict)}")
