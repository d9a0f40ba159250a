"""The built-in presets beside their peers, on whole models and under every configuration.

torchao takes most of a minute over each QAT model, so this runs only by name: test/pytorch/run -p full_peers.py
"""

import torch
import torchvision
from quantizing import PeerTest, Upsampler, export

MODELS = {
    "ResNet-18": lambda: torchvision.models.resnet18(num_classes=10),
    "MobileNetV2": lambda: torchvision.models.mobilenet_v2(num_classes=10),
    "ShuffleNet": lambda: torchvision.models.shufflenet_v2_x0_5(num_classes=10),
    "Upsampler": Upsampler,
}
SETTINGS = [
    ("xnnpack", {}),
    ("xnnpack", {"is_per_channel": True}),
    ("xnnpack", {"is_per_channel": True, "is_dynamic": True}),
    ("x86", {}),
    ("x86", {"is_dynamic": True}),
]


class FullPeers(PeerTest):
    def compare(self, settings, is_training):
        for name, make in MODELS.items():
            torch.manual_seed(0)
            module, size = make().train(is_training), 8 if make is Upsampler else 32
            inputs = (torch.randn(2, 3, size, size),)
            strict, default = export(module, inputs, strict=True), export(module, inputs)
            for preset, options in settings:
                with self.subTest(name, preset=preset, **options):
                    programs = [strict, default] if preset == "x86" else [strict]
                    total = self.check_against_peer(preset, strict, programs, inputs, **options)
                    print(f"{name}, {preset} {options}: the same {total} quantized reads", flush=True)

    def test_after_training(self):
        self.compare(SETTINGS, is_training=False)

    def test_in_training(self):
        self.compare(
            [("xnnpack", {"is_qat": True, "is_per_channel": True}), ("x86", {"is_qat": True})], is_training=True
        )
