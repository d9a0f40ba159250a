"""The `transformer` preset on real architectures. The manual's table is the one that this test makes."""

import collections
import functools
import re
import unittest
import warnings
from unittest import mock

import fxpart
import torch
import torchao.quantization as ao
from command import ROOT
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import get_symmetric_quantization_config as config
from fxpart.quantizer import PresetQuantizer
from quantizing import Net, export, quantize
from torch import nn
from torchao.kernel import intmm
from zoo import language

MODELS = {
    "Llama": language("llama", num_key_value_heads=1),
    "Gemma 2, eager attention": language("gemma2", num_key_value_heads=1, head_dim=8, attn_implementation="eager"),
    "Phi-3": language("phi3", pad_token_id=0, eos_token_id=0),
    "Mixtral": language("mixtral", num_key_value_heads=1, num_local_experts=4),
    "GPT-2": language("gpt2", bos_token_id=0, eos_token_id=0),
    "BERT": language("bert"),
}
# By the end of a module's class name, and by the patterns that stand for it.
BLOCKS = {
    "Attention": (r"(?<!Bert)Attention", {"attention"}),
    "MLP": (r"MLP|Experts|Intermediate", {"gated_mlp", "experts", "mlp"}),
    "Norm": (r"Norm", {"rms_norm", "layer_norm"}),
    "Embedding": (r"(?<!Rotary)Embedding", {"embedding"}),
}


@functools.cache
def programs(name):
    torch.manual_seed(0)
    module, _ = MODELS[name]()
    inputs = (torch.tensor([[3, 1, 4, 5]]),)
    program = export(module.eval(), inputs)
    with warnings.catch_warnings(action="ignore"):
        return module, inputs, program, program.run_decompositions()


def blocks(report):
    return collections.Counter(match.pattern for match in report.matches)


def plan(graph):
    return fxpart.plan_quantization(graph, "transformer")


class Transformer(unittest.TestCase):
    def test_the_table_of_the_manual(self):
        rows = []
        for name in MODELS:
            module, _, *both = programs(name)
            found, cells = [blocks(plan(program)) for program in both], []
            for ending, patterns in BLOCKS.values():
                total = sum(bool(re.search(f"({ending})$", type(part).__name__)) for part in module.modules())
                counts = [sum(one[pattern] for pattern in patterns) for one in found]
                self.assertEqual(counts, [total, total], f"{name}: {ending}")
                cells.append(f"{counts[0]} and {counts[1]} of {total}")
            rows.append(f"| {name} | {' | '.join(cells)} |")
        table = "\n".join([f"| Model | {' | '.join(BLOCKS)} |", "|---|" + "--:|" * len(BLOCKS), *rows])
        self.assertIn(table, (ROOT / "docs" / "presets.md").read_text(), "\n" + table)

    def test_it_stays_close_and_knows_its_own_output(self):
        static, dynamic = config(is_per_channel=True), config(is_per_channel=True, is_dynamic=True)
        for name, is_decomposed, setting in (
            ("Llama", True, static),
            ("Gemma 2, eager attention", False, static),
            ("Phi-3", False, dynamic),
            ("Mixtral", False, dynamic),
            ("GPT-2", True, dynamic),
            ("BERT", False, static),
        ):
            with self.subTest(name):
                module, inputs, *both = programs(name)
                quantizer = PresetQuantizer("transformer", setting)
                found = quantize(both[is_decomposed], quantizer, inputs)
                expected = module(*inputs).last_hidden_state
                error = (found(*inputs).last_hidden_state - expected).norm() / expected.norm()
                self.assertLess(error, 0.1)
                self.assertEqual(blocks(plan(found)), blocks(quantizer.report))

    def test_each_scale_belongs_to_an_output_channel(self):
        def body(s, x):
            return s.fc(x), s.fc(x.transpose(0, 1)), x @ s.plain, x @ s.fc.weight.T

        net = Net(body, fc=nn.Linear(3, 7), plain=nn.Parameter(torch.randn(3, 7)))
        default = export(net, (torch.ones(2, 4, 3),))
        for program in (default, default.run_decompositions()):
            edges = [edge for edge in plan(program).edges if edge.treatment == "weight"]
            self.assertEqual([edge.tensor.meta["val"].shape[edge.axis] for edge in edges], [7] * 4)

    def test_linears_over_tensor_subclasses(self):
        # On a processor with VNNI and without AMX, torchao shifts the input to uint8 and corrects the product.
        for setting, has_vnni in (
            (ao.Int8WeightOnlyConfig(), False),
            (ao.Int8DynamicActivationInt8WeightConfig(), False),
            (ao.Int8DynamicActivationInt8WeightConfig(), True),
            (ao.Int8DynamicActivationIntxWeightConfig(), False),
            (ao.Float8WeightOnlyConfig(), False),
        ):
            with (
                self.subTest(type(setting).__name__, has_vnni=has_vnni),
                mock.patch.object(intmm, "_cpu_is_vnni_supported", return_value=has_vnni),
                mock.patch.object(intmm, "_cpu_is_amx_tile_supported", return_value=False),
                warnings.catch_warnings(action="ignore"),
            ):
                layers = nn.Sequential(nn.Linear(32, 32)).eval()
                ao.quantize_(layers, setting)
                default = export(layers, (torch.randn(2, 4, 32),))
                for report in map(plan, (default, default.run_decompositions())):
                    self.assertEqual(blocks(report), {"linear": 1})
                    self.assertEqual([weight.name for weight in report.uncovered_weights], ["0.bias"])
                    self.assertEqual(report.edges, [])
