"""Splits among several backends, and their options."""

import unittest

import fxpart
from command import EXAMPLE, fixture
from fxpart import Backend


def names(split):
    return [[node.name for node in partition.nodes] for partition in split.partitions]


class Backends(unittest.TestCase):
    def test_files_and_functions_in_order_of_priority(self):
        graph = fxpart.load(EXAMPLE)
        npu = Backend("npu", {"supported": ["conv2d", "hardswish", "flatten"]}, must_compute=True)
        cpu = Backend("cpu", lambda node: "linear" not in node.name, min_size=0)
        split = fxpart.split(graph, [npu, cpu], min_size=2)
        self.assertEqual(names(split)[0], ["conv2d", "hardswish", "conv2d_1"])
        self.assertEqual((split.backends, split.backend_of), (["npu", "cpu"], ["npu", "cpu", "cpu"]))
        self.assertRegex(split.fallbacks[0].reason, "^npu: .*; cpu: ")
        self.assertIn("partition 1 on cpu", str(split))
        self.assertEqual(fxpart.validate_partitions(graph, split.partitions), [])

    def test_a_warning_names_its_backend(self):
        with self.assertWarnsRegex(fxpart.GraphWarning, "^npu: .*softmax"):
            fxpart.split(fxpart.load(EXAMPLE), [Backend("npu", {"supported": "softmax"})])

    def test_options(self):
        graph, support = fxpart.load(fixture("dynamic.core")), {"unsupported": "sym_size"}
        self.assertEqual(len(fxpart.split(graph, support).fallbacks), 1)
        split = fxpart.split(graph, support, tensor_boundaries=True)
        self.assertEqual({node.value.kind for region in split.partitions for node in region.input_nodes}, {"tensor"})
        self.assertEqual(fxpart.split(graph, {"supported": "view"}, must_compute=True).partitions, [])
        for suggestion in fxpart.suggest_operators(graph, {"supported": "view"}, must_compute=True):
            more = fxpart.split(graph, {"supported": ["view", suggestion.op]}, must_compute=True)
            self.assertEqual(suggestion.partitions, len(more.partitions))

    def test_mistakes(self):
        graph = fxpart.load(EXAMPLE)
        self.assertRaisesRegex(fxpart.QueryError, "at least one backend", fxpart.split, graph, [])
        self.assertRaisesRegex(fxpart.QueryError, "two backends", fxpart.split, graph, [Backend("a", {})] * 2)
        self.assertRaisesRegex(TypeError, "list of fxpart.Backend", fxpart.split, graph, ["aten.relu"])
        self.assertRaisesRegex(TypeError, "not bytes", fxpart.split, graph, b"file")
