"""With compat="2.14", the installed PyTorch's and torchao's own answers."""

import operator
import unittest

import fxpart.fx
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.passes.utils import source_matcher_utils as upstream
from torchao.quantization.pt2e import graph_utils
from zoo import MODELS, exported, model

FUNCTIONS = [F.linear, F.relu, F.gelu, F.silu, torch.cat, torch.add, torch.flatten, operator.add, operator.mul]
NAMES = ["add", "add_", "mul", "view", "relu", "linear", "transpose", "max"]


def as_sets(partition):
    return tuple(map(frozenset, (partition.nodes, partition.input_nodes, partition.output_nodes, partition.params)))


def by_source(found):
    return {source: {(p.source, *as_sets(p)) for p in parts} for source, parts in found.items() if parts}


class Compat(unittest.TestCase):
    def check(self, graph, wanted, filter_fn=None):
        expected = by_source(upstream.get_source_partitions(graph, wanted, filter_fn))
        for asked in (graph, fxpart.fx.Snapshot(graph)):
            self.assertEqual(
                by_source(fxpart.fx.get_source_partitions(asked, wanted, filter_fn, compat="2.14")), expected
            )
        return sum(map(len, expected.values()))

    def test_a_dozen_models_in_both_kinds_of_export(self):
        self.assertGreaterEqual(len(MODELS), 12)
        total = 0
        for name in MODELS:
            classes = list(dict.fromkeys(type(module) for module in model(name)[0].modules()))
            for strict in (True, False):
                with self.subTest(name, strict=strict):
                    program = exported(name, strict)
                    for graph in (program.graph, program.module().graph):
                        counts = [self.check(graph, wanted) for wanted in (classes, FUNCTIONS, NAMES)]
                        counts.append(self.check(graph, classes + FUNCTIONS + NAMES, lambda n: "1" not in n.name))
                        self.assertGreater(sum(counts), 0)
                        total += sum(counts)
        print(f"{total} partitions are PyTorch's own")

    def test_a_symbolic_trace(self):
        module = model("classifier")[0]
        self.assertEqual(
            self.check(torch.fx.symbolic_trace(module).graph, [nn.Linear, type(module.block), operator.add]), 1
        )

    def test_chains_are_torchaos(self):
        for strict in (True, False):
            module = exported("resnet18", strict).module()
            for types in ([nn.Conv2d, nn.BatchNorm2d], [nn.Conv2d, nn.BatchNorm2d, nn.ReLU], [operator.add, nn.ReLU]):
                expected = graph_utils.find_sequential_partitions(module, types)
                found = fxpart.fx.find_sequential_partitions(module, types, compat="2.14")
                self.assertGreater(len(expected), 7)
                self.assertCountEqual(
                    *([[(p.source, as_sets(p)) for p in c] for c in chains] for chains in (found, expected))
                )
