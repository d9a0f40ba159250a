"""Splits of real models, and beside PyTorch's partitioner."""

import operator
import random
import unittest

import fxpart
import fxpart.fx
import torch
from torch import nn
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support


def random_module(seed):
    """Sums, which are supported, among products, which are not."""
    draw, graph = random.Random(seed), torch.fx.Graph()
    values = [graph.placeholder("x"), graph.placeholder("y")]
    reach, share = draw.choice((3, 8, 60)), draw.choice((0.5, 0.8))
    for _ in range(draw.randint(6, 50)):
        target = operator.add if draw.random() < share else operator.mul
        values.append(graph.call_function(target, (draw.choice(values[-reach:]), draw.choice(values[-reach:]))))
    graph.output([value for value in values if not value.users])
    return torch.fx.GraphModule(nn.Module(), graph)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(8, 16, False), nn.Linear(8, 16, False), nn.Linear(16, 8, False)

    def forward(self, x):
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True))
        return x + self.down(nn.functional.silu(self.gate(x)) * self.up(x))


class Casts(nn.Module):
    def forward(self, x):
        return x.to(torch.float16).relu().tanh().to(torch.float32).relu()


class Selects(nn.Module):
    def forward(self, x):
        return x[x.sum(-1) > 0].relu().tanh().relu()


class Splits(unittest.TestCase):
    def test_connected_partitions_are_never_more_than_pytorchs(self):
        support = create_op_support(lambda _, node: node.target is operator.add)
        fewer = 0
        for seed in range(300):
            module = random_module(seed)
            ours, theirs = (
                len(partitioner(module, support, True, skip_horizontal_fusion=True).propose_partitions())
                for partitioner in (fxpart.fx.CapabilityBasedPartitioner, CapabilityBasedPartitioner)
            )
            self.assertLessEqual(ours, theirs, seed)
            fewer += ours < theirs
        self.assertGreater(fewer, 0)

    def test_no_linear_is_cut_for_a_tie(self):
        model = nn.Sequential(Gated(), Gated(), Gated())
        program = torch.export.export(model, (torch.ones(2, 5, 8),)).run_decompositions()
        result = fxpart.split(program, {"unsupported": ["aten.sigmoid", "aten.mean"]})
        owner = {node: i for i, partition in enumerate(result.partitions) for node in partition.nodes}
        linears = fxpart.get_source_partitions(program, ["nn.Linear"])["nn.Linear"]
        self.assertEqual([len({owner[node] for node in linear.nodes}) for linear in linears], [1] * 9)

    def test_a_graph_with_unlisted_assertions_fuses_and_runs(self):
        x = torch.randn(4)
        module = torch.export.export(Casts(), (x,)).module()
        result = fxpart.split(module, {"supported": ["aten.relu", "aten.to"]})
        self.assertEqual([fallback.node.name for fallback in result.fallbacks], ["tanh"])
        self.assertEqual((len(result.partitions), result.delegated_calls), (2, 4))
        fused = fxpart.fx.CapabilityBasedPartitioner(module, {"supported": ["aten.relu", "aten.to"]}, True)
        torch.testing.assert_close(fused.partition_and_fuse()(x), Casts()(x))

    def test_sizes_that_depend_on_data_are_counted_apart(self):
        result = fxpart.split(torch.export.export(Selects(), (torch.randn(10, 4),)), {"unsupported": ["aten.tanh"]})
        self.assertEqual((result.bytes, result.unknown_sizes), (160, 3))
        self.assertEqual(result.schedules[0].unknown_sizes, 3)
