"""fxpart inside torchao's X86 quantizer, and its own quantizer beside ExecuTorch's."""

import copy
import re
import runpy
import unittest
import warnings
from unittest import mock

import fxpart.fx
import torch
from command import ROOT
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from fxpart.quantizer import PresetQuantizer
from test_peers import QuantizerCorners
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e
from torchao.quantization.pt2e.quantizer import ComposableQuantizer
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from zoo import exported, model


def quantize(program, quantizer, inputs):
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        prepared = prepare_pt2e(program.module(), quantizer)
        prepared(*inputs)
        return convert_pt2e(prepared)


def listing(module):
    """Each quantize and dequantize node, with its readers and its arguments, scale and zero point among them."""
    nodes = [node for node in module.graph.nodes if str(node.target).startswith("quantized_decomposed.")]
    # ExecuTorch also makes buffers of the numbers that stay in float, and so numbers them differently.
    return [re.sub(r"_tensor_constant_\d+", "constant", f"{n} {n.target}{n.args} {list(n.users)}") for n in nodes]


def count(module, word):
    return sum(word in line.split()[0] for line in listing(module))


class X86(unittest.TestCase):
    def annotations(self, strict):
        """By node, as they are when the quantizer has finished."""
        quantizer = x86.X86InductorQuantizer().set_global(x86.get_default_x86_inductor_quantization_config())
        found = {}

        def record(module):
            for node in module.graph.nodes:
                if node.op == "call_function" and (mark := node.meta.get("quantization_annotation")):
                    found[node.name] = re.sub(r"0x[0-9a-f]+", "", repr(mark))

        with mock.patch.object(quantizer, "validate", record):
            quantized = quantize(exported("resnet18", strict), quantizer, model("resnet18")[1])
        return found, quantized

    def test_it_fails_on_a_default_export_until_it_has_fxparts_functions(self):
        self.assertRaisesRegex(ValueError, "Input partition has more than one output node", self.annotations, False)
        expected, reference = self.annotations(strict=True)
        self.assertGreater(len(expected), 40)
        ours = {name: getattr(fxpart.fx, name) for name in ("get_source_partitions", "find_sequential_partitions")}
        with mock.patch.multiple(x86, **ours):
            for strict in (False, True):
                found, quantized = self.annotations(strict)
                self.assertEqual(found, expected)
                self.assertTrue(torch.equal(quantized(*model("resnet18")[1]), reference(*model("resnet18")[1])))
        print(f"X86InductorQuantizer annotates the same {len(expected)} nodes")


class Preset(unittest.TestCase):
    def check_against_executorch(self, strict_program, programs, inputs, **options):
        config = xnnpack.get_symmetric_quantization_config(**options)
        expected = quantize(strict_program, xnnpack.XNNPACKQuantizer().set_global(config), inputs)
        self.assertGreater(count(expected, "dequantize"), 3)
        fresh = [torch.randn_like(tensor) for tensor in inputs]
        for program in programs:
            found = quantize(program, PresetQuantizer("xnnpack", config if options else None), inputs)
            self.assertEqual(listing(found), listing(expected))
            torch.testing.assert_close(found(*fresh), expected(*fresh), rtol=0, atol=0)
        return count(expected, "quantize")

    def test_xnnpack_is_executorchs_quantizer(self):
        for name in ("resnet18", "mobilenet_v3"):
            with self.subTest(name):
                strict = exported(name, strict=True)
                total = self.check_against_executorch(strict, [strict, exported(name)], model(name)[1])
                print(f"{name}: the same {total} quantize and dequantize nodes as ExecuTorch")

    def test_per_channel_and_dynamic_configurations(self):
        program = exported("classifier", strict=True)
        self.check_against_executorch(program, [program], model("classifier")[1], is_per_channel=True)
        program = exported("decoder", strict=True)
        self.check_against_executorch(program, [program], model("decoder")[1], is_dynamic=True)

    def test_scalars_shared_weights_and_cat(self):
        inputs = (torch.randn(1, 2, 4, 4),)
        program = torch.export.export(QuantizerCorners().eval(), inputs, strict=True)
        self.check_against_executorch(program, [program], inputs, is_per_channel=False)

    def test_quantization_aware_training(self):
        config, (module, inputs) = xnnpack.get_symmetric_quantization_config(is_qat=True), model("classifier")
        results = []
        for quantizer in (PresetQuantizer("xnnpack", config), xnnpack.XNNPACKQuantizer().set_global(config)):
            program = torch.export.export(copy.deepcopy(module), inputs, strict=True)
            prepared = prepare_qat_pt2e(program.module(), quantizer)
            prepared(*inputs)
            results.append(listing(convert_pt2e(prepared)))
        self.assertGreater(len(results[0]), 20)
        self.assertEqual(*results)

    def test_other_presets_keep_the_model_close(self):
        for name, preset in (("decoder", "transformer"), ("classifier", ROOT / "examples" / "npu_preset.json")):
            module, inputs = model(name)
            quantizer = PresetQuantizer(preset)
            quantized = quantize(exported(name), quantizer, inputs)
            self.assertGreater(count(quantized, "dequantize"), len(quantizer.report.matches))
            torch.testing.assert_close(quantized(*inputs), module(*inputs), rtol=0, atol=0.05)

    def test_filters_and_composition(self):
        head = PresetQuantizer(
            "xnnpack",
            xnnpack.get_symmetric_quantization_config(is_per_channel=True),
            fxpart.ModuleSelection(modules=["head"]),
        )
        for quantizer, convolutions in ((head, 0), (ComposableQuantizer([head, PresetQuantizer("xnnpack")]), 3)):
            quantized = quantize(exported("classifier"), quantizer, model("classifier")[1])
            weights = [str(n.args[1].target) for n in quantized.graph.nodes if n.name.startswith(("conv2d", "linear"))]
            self.assertEqual(
                [sum(f"dequantize_per_{kind}" in w for w in weights) for kind in ("channel", "tensor")],
                [2, convolutions],
            )

    def test_mistakes_show_at_once(self):
        self.assertRaisesRegex(fxpart.QueryError, "xnnpack", PresetQuantizer, "xnpack")
        self.assertRaisesRegex(TypeError, "QuantizationConfig", PresetQuantizer, "xnnpack", "int8")

    def test_the_example(self):
        with mock.patch("builtins.print"):
            example = runpy.run_path(str(ROOT / "examples" / "quantize.py"))
        self.assertGreater(count(example["quantized"], "dequantize"), 5)
        self.assertLess(example["error"], 0.01)
