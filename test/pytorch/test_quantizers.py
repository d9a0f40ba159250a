"""fxpart inside torchao's X86 quantizer, and its presets beside their peers. full_peers.py has the slow cases."""

import copy
import re
import unittest
from unittest import mock

import fxpart.fx
import torch
from fxpart.quantizer import PresetQuantizer
from quantizing import PEERS, PeerTest, Upsampler, export, listing, quantize
from test_peers import QuantizerCorners
from torch import nn
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from zoo import exported, model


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


class Peers(PeerTest):
    def test_resnet(self):
        strict, default = exported("resnet18", strict=True), exported("resnet18")
        for preset in PEERS:
            with self.subTest(preset):
                self.check_against_peer(preset, strict, [default], model("resnet18")[1])

    def test_every_kind_of_convolution(self):
        torch.manual_seed(0)
        module, inputs = Upsampler().eval(), (torch.randn(2, 3, 8, 8),)
        strict, default = export(module, inputs, strict=True), export(module, inputs)
        for preset, options in (
            ("xnnpack", {"is_per_channel": True}),
            ("xnnpack", {"is_per_channel": True, "is_dynamic": True}),
            ("x86", {}),
            ("x86", {"is_dynamic": True}),
        ):
            with self.subTest(preset, **options):
                self.check_against_peer(preset, strict, [default], inputs, **options)

    def test_scalars_shared_weights_and_cat(self):
        inputs = (torch.randn(1, 2, 4, 4),)
        program = export(QuantizerCorners().eval(), inputs, strict=True)
        self.check_against_peer("xnnpack", program, [program], inputs)

    def test_quantization_aware_training(self):
        """Compares the annotated edges, since it is torchao's work after them that is slow."""

        def annotations(quantizer):
            module = quantizer.transform_for_annotation(copy.deepcopy(program.module()))
            marks = {node: node.meta.get("quantization_annotation") for node in quantizer.annotate(module).graph.nodes}
            return {
                (node.name, tensor and tensor.name)
                for node, mark in marks.items()
                for tensor, spec in ([*mark.input_qspec_map.items(), (None, mark.output_qspec)] if mark else [])
                if spec is not None
            }

        program = export(Upsampler().train(), (torch.randn(2, 3, 8, 8),), strict=True)
        for preset, options in (("xnnpack", {"is_per_channel": True}), ("x86", {})):
            with self.subTest(preset):
                make_peer, make_config = PEERS[preset]
                config = make_config(is_qat=True, **options)
                expected = annotations(make_peer().set_global(config))
                self.assertGreater(len(expected), 20)
                self.assertEqual(annotations(PresetQuantizer(preset, config)), expected)

    def test_configurations_by_module(self):
        make_peer, make_config = PEERS["xnnpack"]
        channels, dynamic = make_config(is_per_channel=True), make_config(is_dynamic=True)
        peer = (
            make_peer()
            .set_global(make_config())
            .set_module_name("head.2", channels)
            .set_module_type(nn.Linear, dynamic)
        )
        ours = PresetQuantizer("xnnpack", make_config(), module_configs={"head.2": channels, nn.Linear: dynamic})
        program, inputs = exported("classifier", strict=True), model("classifier")[1]
        expected = listing(quantize(program, peer, inputs))
        self.assertTrue(all(any(word in line for line in expected) for word in ("per_channel", "choose_qparams")))
        self.assertEqual(listing(quantize(program, ours, inputs)), expected)
