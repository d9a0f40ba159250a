"""What the tests of quantizers share."""

import copy
import operator
import unittest
import warnings
import zlib

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from fxpart.quantizer import PresetQuantizer
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


class Net(nn.Module):
    """Holds the given parts, and runs `body(self, *inputs)`."""

    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.body(self, *inputs)


def export(module, inputs, strict=False):
    with warnings.catch_warnings(action="ignore"):
        return torch.export.export(module, inputs, strict=strict)


def quantize(program, quantizer, inputs, is_qat=False):
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Training changes the statistics of batch norms, which `module()` shares with the program.
        module = copy.deepcopy(program.module()) if is_qat else program.module()
        prepared = (prepare_qat_pt2e if is_qat else prepare_pt2e)(module, quantizer)
        torch.manual_seed(0)
        prepared(*inputs)
        return convert_pt2e(prepared)


def listing(module):
    """Each reader of a dequantize node, with the tensor behind it and the parameters of both steps.

    The names of these nodes and of their constants are left out, since they depend on the order of the model's state.
    """

    def describe(argument):
        if not isinstance(argument, torch.fx.Node):
            return repr(argument)
        if argument.op == "get_attr":
            stored = operator.attrgetter(argument.target)(module).detach()
            return f"{stored.dtype}{list(stored.shape)}#{zlib.crc32(stored.contiguous().numpy().tobytes())}"
        if "quantized_decomposed" in str(argument.target) or "choose_qparams" in str(argument.args[:1]):
            return f"{argument.target}({', '.join(map(describe, argument.args))})"
        return argument.name

    return [
        f"{reader.name} reads {describe(node)}"
        for reader in module.graph.nodes
        for node in reader.all_input_nodes
        if "dequantize" in str(node.target)
    ]


def calls(module, word):
    return [node for node in module.graph.nodes if node.op == "call_function" and word in str(node.target)]


PEERS = {
    "xnnpack": (xnnpack.XNNPACKQuantizer, xnnpack.get_symmetric_quantization_config),
    "x86": (x86.X86InductorQuantizer, x86.get_default_x86_inductor_quantization_config),
}


class PeerTest(unittest.TestCase):
    maxDiff = None

    def check_against_peer(self, preset, strict_program, programs, inputs, **options):
        """Returns how many dequantized tensors are read."""
        make_peer, make_config = PEERS[preset]
        config = make_config(**options)
        expected = quantize(strict_program, make_peer().set_global(config), inputs, config.is_qat)
        self.assertGreater(len(listing(expected)), 1)
        fresh = [torch.randn_like(tensor) if tensor.is_floating_point() else tensor for tensor in inputs]

        def run(module):
            torch.manual_seed(0)
            return module(*fresh)

        outputs = run(expected)
        for program in programs:
            found = quantize(program, PresetQuantizer(preset, config), inputs, config.is_qat)
            self.assertEqual(listing(found), listing(expected))
            torch.testing.assert_close(run(found), outputs, rtol=0, atol=0)
        return len(listing(expected))


class Upsampler(nn.Module):
    """Every kind of convolution, sums of two layers, and pools after layers and after none."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.SiLU(), nn.MaxPool2d(2))
        self.first, self.second = nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 1)
        self.depthwise, self.pool = nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.AvgPool2d(1)
        self.up = nn.Sequential(
            *(nn.ConvTranspose2d(8, 6, 2, 2), nn.ConvTranspose2d(6, 4, 1), nn.BatchNorm2d(4), nn.ReLU()),
            *(nn.ConvTranspose2d(4, 4, 1), nn.ReLU(), nn.ConvTranspose2d(4, 4, 1, groups=2), nn.AvgPool2d(1)),
        )
        self.line = nn.Sequential(
            nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4), nn.ReLU(), nn.Conv1d(4, 4, 1), nn.ConvTranspose1d(4, 2, 1)
        )
        self.head, self.residual = nn.Sequential(nn.Linear(64, 8), nn.GELU()), nn.Linear(8, 8)

    def forward(self, x):
        x = self.stem(x)
        first, second = self.first(x), self.second(self.depthwise(x))
        x = self.up(self.pool(torch.cat([x, nn.functional.relu(second + first)], 1)))
        x = self.head(self.line((x * x.sigmoid() * x.mean((2, 3), keepdim=True)).flatten(2)))
        return self.residual(x) + x
