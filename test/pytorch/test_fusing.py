"""Splits of live graphs, fused by PyTorch, give the original numbers."""

import copy
import itertools
import random
import unittest

import fxpart.fx
import torch
from fxpart.fx import CapabilityBasedPartitioner
from torch import nn
from torch.fx.passes.infra import partitioner as upstream
from torch.fx.passes.operator_support import OperatorSupport, create_op_support
from torch.fx.passes.utils.fuser_utils import fuse_by_partitions
from torch.utils._pytree import tree_leaves
from zoo import exported, members, model, names

aten = torch.ops.aten


@torch.library.custom_op("fxpart_test::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x.add_(1)


class Overwritten(nn.Module):
    """`early` reads a value that `write` then changes, and no edge ties the two."""

    def __init__(self, write):
        super().__init__()
        self.write = write

    def forward(self, x):
        y = x.cos()
        early = y.sin()
        self.write(y.view(-1))
        return early + y.tanh()


def all_but(*words):
    return create_op_support(lambda _, node: node.op.startswith("call") and not any(w in node.name for w in words))


def fuse(module, support, partitioner=CapabilityBasedPartitioner):
    partitions = partitioner(module, support, allows_single_node_partition=True).propose_partitions()
    return fuse_by_partitions(module, [partition.nodes for partition in partitions])


def same_numbers(first, second, inputs):
    results = [tree_leaves(module(*copy.deepcopy(inputs))) for module in (first, second)]
    return all(torch.equal(a, b) for a, b in zip(*results, strict=True))


def random_program(generator):
    """Views, writes and reads of a few tensors. Every value is returned, and so read at the end."""
    graph = torch.fx.Graph()
    values = [graph.placeholder("x"), graph.placeholder("y")]
    for _ in range(12):
        target = generator.choice([aten.sin, aten.cos, aten.t, aten.neg_, aten.tanh_, aten.alias, aten.maximum])
        arguments = generator.choices(values, k=2 if target is aten.maximum else 1)
        values.append(graph.call_function(target.default, tuple(arguments)))
    graph.output(values)
    return torch.fx.GraphModule(nn.Module(), graph)


class Fusing(unittest.TestCase):
    def test_real_models(self):
        for name, unsupported in (
            ("resnet18", "relu"),
            ("resnet18", "add"),
            ("mobilenet_v3", "hardswish"),
            ("llama", "scaled_dot"),
            ("spellings", "max"),
            ("branching", "cos"),
        ):
            with self.subTest(name, unsupported=unsupported):
                fused = fuse(exported(name).module(), all_but(unsupported, "_guards_fn"))
                self.assertIn("fused_0", names(fused.graph.nodes))
                self.assertTrue(same_numbers(fused, exported(name).module(), model(name)[1]))

    def test_a_write_through_a_view_where_pytorchs_partitioner_changes_the_numbers(self):
        inputs = (torch.arange(6.0).reshape(2, 3),)
        for word, write in (("relu_", lambda y: y.relu_()), ("bump", bump), ("write", nn.ReLU(inplace=True))):
            original = Overwritten(write)
            makers = {
                "export": lambda m=original: torch.export.export(m, inputs).module(),
                "trace": lambda m=original: torch.fx.symbolic_trace(m),
            }
            for kind, make in makers.items():
                if (kind, word) == ("trace", "bump"):
                    original.write = torch.ops.fxpart_test.bump.default
                with self.subTest(word, kind=kind):
                    support = all_but(word, "relu_", "_guards_fn")
                    self.assertTrue(same_numbers(fuse(make(), support), original, inputs))
        module = torch.export.export(Overwritten(torch.relu_), inputs).module()
        theirs = fuse(module, all_but("relu_", "view", "_guards_fn"), upstream.CapabilityBasedPartitioner)
        self.assertFalse(same_numbers(theirs, Overwritten(torch.relu_), inputs))

    def test_random_programs_with_writes(self):
        generator, inputs = random.Random(0), (torch.randn(3, 3), torch.randn(3, 3))
        wrong_without_the_schedule = 0
        for _ in range(100):
            original = random_program(generator)
            refused = {node.name for node in original.graph.nodes if generator.random() < 0.3}
            support = create_op_support(lambda _, node, refused=refused: node.name not in refused)
            for options in ({}, {"skip_horizontal_fusion": True, "allows_single_node_partition": True}):
                fused = CapabilityBasedPartitioner(copy.deepcopy(original), support, **options).partition_and_fuse()
                self.assertTrue(same_numbers(fused, original, inputs), original.code)
            module = copy.deepcopy(original)
            result = fxpart.split(module, lambda node, refused=refused: node.name not in refused)
            unordered = fuse_by_partitions(module, [dict.fromkeys(p.nodes) for p in result.partitions])
            wrong_without_the_schedule += not same_numbers(unordered, original, inputs)
        self.assertGreater(wrong_without_the_schedule, 0)

    def test_apply_schedule_refuses_a_graph_that_has_changed(self):
        module = exported("classifier").module()
        result = fxpart.split(module, {"unsupported": [aten.relu]})
        with module.graph.inserting_after(result.partitions[0].nodes[-1]):
            module.graph.call_function(aten.ones.default, ([1],))
        self.assertRaisesRegex(fxpart.QueryError, "changed since", fxpart.fx.apply_schedule, result)


class Options(unittest.TestCase):
    def test_a_graph_without_orderings_is_left_as_it_is(self):
        module = exported("decoder").module()
        before = list(module.graph.nodes)
        self.assertEqual(len(CapabilityBasedPartitioner(module, all_but("silu")).propose_partitions()), 3)
        self.assertEqual(list(module.graph.nodes), before)

    def test_options_mean_what_they_do_upstream(self):
        def function(x):
            a, b = torch.relu(torch.neg(x)), torch.sin(x)
            return torch.tanh(torch.erf(torch.cos(a) + torch.cos(b)))

        module = torch.fx.symbolic_trace(function)
        seen = set()
        for options in itertools.product((True, False), (None, ["torch.neg"]), (None, ["torch.sin"]), (True, False)):
            found = []
            for partitioner in (CapabilityBasedPartitioner, upstream.CapabilityBasedPartitioner):
                made = partitioner(module, all_but("cos", "add"), *options)
                partitions = made.propose_partitions()
                made.remove_bookend_non_compute_ops(partitions)
                found.append(frozenset(map(frozenset, members(partitions))))
            self.assertEqual(*found, options)
            seen.add(found[0])
        self.assertGreater(len(seen), 4)

    def test_support_by_table_or_by_rules(self):
        traced = torch.fx.symbolic_trace(model("classifier")[0])
        table = OperatorSupport({"torch.nn.modules.linear.Linear": None, "torch.nn.modules.activation.ReLU": None})
        self.assertEqual(
            members(CapabilityBasedPartitioner(traced, table).propose_partitions()), [["head_0", "head_1", "head_2"]]
        )
        rules = {"supported": [aten.linear, aten.relu]}
        self.assertEqual(
            members(CapabilityBasedPartitioner(exported("classifier"), rules).propose_partitions()),
            [["linear", "relu_2", "linear_1"]],
        )
