"""From a model to a quantized model, with a preset in place of a hand-written quantizer."""

import torch
from fxpart.quantizer import PresetQuantizer
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4), nn.Tanh()
).eval()
images = torch.randn(4, 3, 16, 16)

quantizer = PresetQuantizer("xnnpack")
prepared = prepare_pt2e(torch.export.export(model, (images,)).module(), quantizer)
print(quantizer.report)

prepared(images)  # Calibrates. Use real data here.
quantized = convert_pt2e(prepared)

error = (quantized(images) - model(images)).abs().max().item()
print(f"\nThe largest error of the quantized model is {error:.4f}")
