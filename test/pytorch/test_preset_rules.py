"""What a preset says of each tensor is what the quantized model does, and what the report tells."""

import copy
import dataclasses
import runpy
import unittest
from unittest import mock

import fxpart
import torch
import torch.nn.functional as F
from command import ROOT
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import get_symmetric_quantization_config as config
from fxpart.quantizer import PresetQuantizer
from quantizing import Net, calls, export, listing, quantize
from torch import nn
from torch._higher_order_ops import scan, while_loop
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantizer import ComposableQuantizer, QuantizationSpec
from zoo import exported, model

NPU = ROOT / "examples" / "integer_npu_preset.json"


def quantized(module, inputs, quantizer):
    return quantize(export(module.eval(), inputs), quantizer, inputs)


def stored(module, node):
    return getattr(module, node.target)


class Rules(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_a_derived_bias_has_the_product_of_the_scales(self):
        layers = nn.Sequential(
            nn.Conv2d(2, 4, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.ConvTranspose2d(4, 6, 1, groups=2), nn.Linear(3, 5)
        )
        inputs = (torch.randn(2, 2, 3, 3),)
        for is_per_channel in (False, True):
            module = quantized(layers, inputs, PresetQuantizer(NPU, config(is_per_channel=is_per_channel)))
            readers = [node for node in module.graph.nodes if node.name.startswith(("conv", "linear"))]
            self.assertEqual(len(readers), 3)
            for x, weight, bias in (node.args[:3] for node in readers):
                scales = [
                    stored(module, n.args[1]) if is_per_channel else torch.tensor([n.args[1]]) for n in (weight, bias)
                ]
                expected = (x.args[1] * scales[0]).repeat(len(scales[1]) // len(scales[0]))
                torch.testing.assert_close(scales[1], expected)
                self.assertEqual(stored(module, bias.args[0]).dtype, torch.int32)
            torch.testing.assert_close(module(*inputs), layers(*inputs), rtol=0, atol=0.03)

    def test_each_call_of_a_layer_derives_its_own_bias(self):
        net = Net(lambda s, x: s.fc(s.fc(x) * 9), fc=nn.Linear(4, 4))
        module = quantized(net, (torch.randn(3, 4),), PresetQuantizer(NPU))
        scales = [[operand.args[1] for operand in node.args] for node in calls(module, "linear")]
        self.assertGreater(scales[1][0], 2 * scales[0][0])
        torch.testing.assert_close([bias for _, _, bias in scales], [x * w for x, w, _ in scales], rtol=1e-5, atol=0)

    def test_derived_biases_of_other_shapes_and_sizes(self):
        rules = {"bias": {"derived_from": ["x", "weight"]}}
        preset = {"patterns": [{"name": "a", "pattern": "add(conv2d(x, weight), bias)", "tensors": rules}]}
        inputs, setting = (torch.rand(1, 2, 3, 3),), config(is_per_channel=True)

        def run(offset):
            net = Net(
                lambda s, x: s.conv(x) + s.offset, conv=nn.Conv2d(2, 5, 1, bias=False), offset=nn.Parameter(offset)
            )
            return quantized(net, inputs, PresetQuantizer(preset, setting))(*inputs), net(*inputs)

        torch.testing.assert_close(*run(torch.rand(1, 5, 1, 1)), rtol=0, atol=0.03)
        self.assertRaisesRegex(fxpart.QueryError, "offset does not run along the channels", run, torch.rand(1))
        with mock.patch("fxpart._specs.warn") as warn:
            self.assertGreater(run(torch.full((5, 1, 1), 1e6))[0].min(), 0)
        self.assertIn("offset does not fit int32", warn.call_args.args[0])

    def test_a_derived_bias_under_qat_needs_an_axis_that_torchao_keeps(self):
        inputs, setting = (torch.randn(1, 2, 3, 3),), config(is_per_channel=True, is_qat=True)
        module = quantize(export(nn.Conv2d(2, 4, 1), inputs), PresetQuantizer(NPU, setting), inputs, is_qat=True)
        self.assertIn(torch.int32, calls(module, "conv2d")[0].args[2].args)
        with self.assertRaisesRegex(fxpart.QueryError, "do not take the axis of weight"):
            quantize(export(nn.ConvTranspose2d(2, 4, 1), inputs), PresetQuantizer(NPU, setting), inputs, is_qat=True)

    def test_no_write_is_lost(self):
        def through_a_view(s, x):
            y = s.a(x)
            y[:, 0] = 5
            return s.b(y)

        def into_a_cache(s, x):
            s.cache[1:2] = s.a(x)[:1]
            return s.b(s.cache)

        def before_an_older_view(s, x):
            y = s.a(x)
            flat = y.view(-1)
            return s.b(y.add_(x)).sum() + flat

        for body in (through_a_view, into_a_cache, before_an_older_view):
            with self.subTest(body.__name__):
                net = Net(body, a=nn.Linear(4, 4), b=nn.Linear(4, 4), cache=nn.Buffer(torch.zeros(2, 4)))
                inputs, quantizer = (torch.randn(2, 4),), PresetQuantizer("xnnpack")
                with torch.no_grad():
                    module = quantized(copy.deepcopy(net), inputs, quantizer)
                    for owner in (module, net) if body is into_a_cache else ():
                        owner.cache.zero_()
                    torch.testing.assert_close(module(*inputs), net(*inputs), rtol=0, atol=0.1)
                self.assertIn(
                    "would lose the in-place write", " ".join(left.reason for left in quantizer.report.unquantized)
                )

    def test_fixed_parameters_reach_the_next_layer_and_clip_no_other_tensor(self):
        def body(s, x):
            gate = x.sigmoid()
            return s.fc(gate.flatten(1)), torch.cat([gate, x * 5]), x.tanh() + x

        net, inputs = Net(body, fc=nn.Linear(4, 4)), (torch.randn(3, 2, 2),)
        module = quantized(net, inputs, PresetQuantizer(NPU))
        self.assertEqual(calls(module, "linear")[0].args[0].args[1:3], (1 / 256, -128))
        self.assertEqual(*(operand.args[1:3] for operand in calls(module, "aten.add")[0].args))
        torch.testing.assert_close(module(*inputs), net(*inputs), rtol=0, atol=0.2)

    def test_a_zero_point_outside_the_range_is_refused(self):
        unsigned = QuantizationSpec(torch.uint8, MinMaxObserver, 0, 255, torch.per_tensor_affine)
        setting = dataclasses.replace(config(), input_activation=unsigned, output_activation=unsigned)
        with self.assertRaisesRegex(fxpart.QueryError, "zero point of sigmoid at -128.*from 0 to 255"):
            quantized(nn.Sigmoid(), (torch.ones(2),), PresetQuantizer(NPU, setting))

    def test_the_bias_of_the_configuration_may_be_a_function(self):
        asked = []

        def bias(node):
            asked.append(node.name)
            return config().weight if node.name == "linear" else None

        layers = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        module = quantized(
            layers, (torch.ones(1, 2),), PresetQuantizer("xnnpack", dataclasses.replace(config(), bias=bias))
        )
        self.assertEqual(asked, ["linear", "linear_1"])
        self.assertEqual(["dequantize" in node.args[2].name for node in calls(module, "linear")], [True, False])

    def test_the_report_follows_the_configuration(self):
        weights_only = dataclasses.replace(config(), input_activation=None, output_activation=None)
        for setting in (config(), config(is_dynamic=True), weights_only):
            quantizer = PresetQuantizer("xnnpack", setting, module_configs={"head.2": None})
            module = quantize(exported("classifier"), quantizer, model("classifier")[1])
            planned = {edge.reader.name for edge in quantizer.report.edges if edge.treatment == "weight"}
            self.assertEqual({line.split()[0] for line in listing(module) if "(torch.int8" in line}, planned)
            self.assertIn("head.2.weight", [weight.name for weight in quantizer.report.uncovered_weights])
            again = fxpart.plan_quantization(module, "xnnpack")
            self.assertEqual({match.nodes[0].name for match in again.matches if match.weights}, planned)
            self.assertIn("linear: it reads head.2.weight in float", [left.reason for left in again.unquantized])

    def test_a_second_quantizer_takes_what_the_first_left(self):
        head = PresetQuantizer("xnnpack", config(is_per_channel=True), fxpart.ModuleSelection(modules=["head"]))
        inputs, rest = model("classifier")[1], PresetQuantizer("xnnpack")
        alone = quantize(exported("classifier"), head, inputs)
        composed = quantize(exported("classifier"), ComposableQuantizer([head, rest]), inputs)
        self.assertNotIn("linear", [match.pattern for match in rest.report.matches])
        in_turn = quantize(export(alone, inputs), rest, inputs)
        for module, convolutions in ((alone, 0), (composed, 3), (in_turn, 3)):
            weights = [str(n.args[1].target) for n in module.graph.nodes if n.name.startswith(("conv2d", "linear"))]
            kinds = [sum(f"dequantize_per_{kind}" in w for w in weights) for kind in ("channel", "tensor")]
            self.assertEqual(kinds, [2, convolutions])

    def test_nested_graphs_are_covered_only_where_torchao_goes(self):
        def body(s, x):
            x = while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, s.looped(y)), (torch.tensor(0), s.top(x)))[1]
            x = scan(lambda carry, row: (s.scanned(carry), row.clone()), x, torch.ones(2, 1))[0]
            return torch.cond(x.sum() > 0, s.branch, torch.neg, (x,))

        net = Net(body, **{name: nn.Linear(4, 4) for name in ("top", "looped", "scanned", "branch")})
        inputs, quantizer = (torch.randn(2, 4),), PresetQuantizer("transformer", config(is_per_channel=True))
        with torch.no_grad():
            module = quantized(net, inputs, quantizer)
            torch.testing.assert_close(module(*inputs), net(*inputs), rtol=0, atol=0.05)
        graphs = [part for part in module.modules() if isinstance(part, torch.fx.GraphModule)]
        reads = ["dequantize" in node.args[1].name for part in graphs for node in calls(part, "linear")]
        self.assertEqual((len(quantizer.report.matches), sorted(reads)), (3, [False, True, True, True]))
        self.assertEqual(quantizer.report.uncovered_weights[0].name, "branch.weight")
        self.assertIn("which torchao does not quantize", " ".join(left.reason for left in quantizer.report.unquantized))

    def test_a_masked_score_stays_masked(self):
        net = Net(lambda s, q, k, v, mask: F.scaled_dot_product_attention(q, k, v, attn_mask=mask))
        inputs = (*torch.randn(3, 1, 2, 4, 8), torch.full((4, 4), -torch.inf).triu(1))
        for program in (export(net, inputs), export(net, inputs).run_decompositions()):
            module = quantize(program, PresetQuantizer("transformer"), inputs)
            self.assertGreaterEqual(len(listing(module)), 4)
            torch.testing.assert_close(module(*inputs), net(*inputs), rtol=0, atol=0.2)

    def test_a_version_1_preset(self):
        module, inputs = model("classifier")
        found = quantize(exported("classifier"), PresetQuantizer(ROOT / "examples" / "npu_preset.json"), inputs)
        self.assertGreater(len(listing(found)), 10)
        torch.testing.assert_close(found(*inputs), module(*inputs), rtol=0, atol=0.05)

    def test_mistakes_show_at_once(self):
        self.assertRaisesRegex(fxpart.QueryError, "xnnpack", PresetQuantizer, "xnpack")
        self.assertRaisesRegex(TypeError, "QuantizationConfig", PresetQuantizer, "xnnpack", "int8")
        self.assertRaisesRegex(TypeError, "QuantizationConfig", PresetQuantizer, "xnnpack", module_configs={"a": 8})
        self.assertRaisesRegex(TypeError, "module's path", PresetQuantizer, "xnnpack", module_configs={3: None})

    def test_the_example(self):
        with mock.patch("builtins.print"):
            example = runpy.run_path(str(ROOT / "examples" / "quantize.py"))
        self.assertGreater(len(listing(example["quantized"])), 5)
        self.assertLess(example["error"], 0.01)
