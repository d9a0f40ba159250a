"""Passes that were written against PyTorch behave as before with `fxpart.compat`, ExecuTorch's own included."""

import copy
import logging
import operator
import pickle
import unittest
import warnings
from unittest import mock

import fxpart.compat
import fxpart.fx
import torch
import torch.nn.functional as F
from executorch.backends.aoti import aoti_partitioner
from executorch.backends.xnnpack.partition.config import gemm_configs
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge
from torch import nn
from torch.fx.passes.infra import partitioner as upstream
from torch.fx.passes.operator_support import create_op_support
from torch.fx.passes.utils import source_matcher_utils as sources
from torchao.quantization.pt2e import graph_utils
from zoo import exported, model, names


def comparable(found):
    """PyTorch's boundaries are in no order. All else is compared in its order."""
    return [
        (key, [(p.source, p.nodes, set(p.input_nodes), set(p.output_nodes), set(p.params)) for p in partitions])
        for key, partitions in found.items()
    ]


def tags(partitioner, edge):
    """The names of the nodes that share each tag."""
    program = partitioner.partition(copy.deepcopy(edge.exported_program())).tagged_exported_program
    groups = {}
    for node in program.graph.nodes:
        if tag := node.meta.get("delegation_tag"):
            groups.setdefault(tag, []).append(node.name)
    return sorted(groups.values())


class Block(nn.Module):
    def forward(self, x):
        return x.sin() + torch.cos(x)


class Wider(Block):
    pass


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda t: self.fc(t), lambda t: t.cos(), (x.sin(),)).relu()


class SourcePartitions(unittest.TestCase):
    def test_keys_and_partitions_come_as_pytorch_lists_them(self):
        wanted = [nn.Linear, nn.ReLU, "add", operator.add, nn.LSTM, nn.Conv2d]
        for strict in (True, False):
            for graph in (exported("classifier", strict).graph, exported("classifier", strict).module().graph):
                for keeps in (None, lambda node: "linear" not in node.name and node.name != "relu"):
                    found = fxpart.compat.get_source_partitions(graph, wanted, keeps)
                    self.assertEqual(comparable(found), comparable(sources.get_source_partitions(graph, wanted, keeps)))
                    self.assertRaises(KeyError, found.__getitem__, nn.LSTM)
                self.assertEqual(
                    dict(fxpart.fx.get_source_partitions(graph, wanted, keeps, compat="2.14"))[nn.Linear], []
                )

    def test_a_traced_subclass_counts_as_its_base(self):
        graph = torch.fx.symbolic_trace(nn.Sequential(Wider(), Block(), Wider())).graph
        for wanted in ([Block], [Block, Wider], [Wider, Block], [nn.Module]):
            expected = sources.get_source_partitions(graph, wanted)
            self.assertEqual(sum(map(len, expected.values())), 3)
            self.assertEqual(comparable(fxpart.compat.get_source_partitions(graph, wanted)), comparable(expected))

    def test_a_live_partition_is_an_instance_of_both_classes(self):
        module = exported("classifier").module()
        found = [
            fxpart.fx.get_source_partitions(module.graph, [nn.Linear])[nn.Linear][0],
            fxpart.fx.get_source_partitions(fxpart.fx.Snapshot(module), [nn.Linear])[nn.Linear][0],
            fxpart.fx.find_sequential_partitions(module, [nn.Linear, nn.ReLU])[0][0],
            fxpart.compat.get_source_partitions(module.graph, [nn.Linear])[nn.Linear][0],
        ]
        for partition in found:
            self.assertIsInstance(partition, sources.SourcePartition)
            self.assertIsInstance(partition, fxpart.SourcePartition)
            self.assertEqual(fxpart.SourcePartition(**vars(partition)), partition)
        self.assertNotEqual(found[0], found[3])
        self.assertIs(pickle.loads(pickle.dumps(type(found[0]))), type(found[0]))

    def test_chains_of_equivalent_types_come_in_torchaos_order(self):
        class Mixed(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc, self.act = nn.ModuleList(nn.Linear(2, 2) for _ in range(3)), nn.ReLU()

            def forward(self, x):
                return self.fc[2](self.act(self.fc[1](F.relu(self.fc[0](self.act(x))))))

        module = torch.export.export(Mixed(), (torch.ones(2),), strict=True).module()
        theirs, ours = (
            [[partition.nodes for partition in chain] for chain in find(module, [nn.ReLU, nn.Linear])]
            for find in (graph_utils.find_sequential_partitions, fxpart.compat.find_sequential_partitions)
        )
        self.assertEqual([chain[0][0].name for chain in theirs], ["relu", "relu_2", "relu_1"])
        self.assertEqual(ours, theirs)

    def test_a_repeated_type_is_refused_as_torchao_does(self):
        module = exported("classifier", True).module()
        for types in ([nn.Linear, nn.ReLU, nn.Linear], [nn.ReLU, F.relu]):
            for find in (graph_utils.find_sequential_partitions, fxpart.compat.find_sequential_partitions):
                self.assertRaises(ValueError, find, module, types)
        self.assertEqual(len(fxpart.fx.find_sequential_partitions(module, [nn.Linear, nn.ReLU, nn.Linear])), 1)


class Partitioners(unittest.TestCase):
    def test_nodes_and_their_values_are_pytorchs(self):
        module = exported("classifier").module()
        support = create_op_support(lambda _, n: n.op in ("call_function", "get_attr") and n.name != "hardswish")

        def members(kind):
            partitions = kind(module, support, allows_single_node_partition=True).propose_partitions()
            for partition in partitions:
                self.assertEqual(list(partition.nodes.values()), sorted(partition.nodes.values(), reverse=True))
            return {node: order for partition in partitions for node, order in partition.nodes.items()}

        theirs = members(upstream.CapabilityBasedPartitioner)
        calls = {node: order for node, order in theirs.items() if node.op == "call_function"}
        self.assertEqual(
            members(fxpart.compat.CapabilityBasedPartitioner), {n: v for n, v in theirs.items() if n.users}
        )
        self.assertEqual(members(fxpart.fx.CapabilityBasedPartitioner), calls)
        fused = fxpart.compat.CapabilityBasedPartitioner(module, support).partition_and_fuse()
        self.assertTrue(
            torch.equal(fused(*model("classifier")[1]), exported("classifier").module()(*model("classifier")[1]))
        )

    def test_a_subclass_has_the_dependency_viewer_and_its_own_test_of_support(self):
        module = torch.fx.symbolic_trace(lambda x: x.sin().cos().neg())

        class Early(fxpart.fx.CapabilityBasedPartitioner):
            def _is_node_supported(self, node):
                return len(self.dependency_viewer.downstreams_of(node)) > 1

        self.assertEqual([names(p.nodes) for p in Early(module, None).propose_partitions()], [["sin", "cos"]])

    def test_compat_moves_no_node_until_it_fuses(self):
        def function(x):
            y = x.cos()
            early = y.sin()
            y.view(-1).relu_()
            return early + y.tanh()

        module, x = torch.fx.symbolic_trace(function), torch.arange(4.0)
        before = list(module.graph.nodes)
        support = create_op_support(lambda _, node: node.op.startswith("call") and node.name not in ("sin", "view"))
        partitioner = fxpart.compat.CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)
        partitions = partitioner.propose_partitions()
        self.assertEqual(list(module.graph.nodes), before)
        self.assertTrue(torch.equal(partitioner.fuse_partitions(partitions)(x), function(x)))

        partitioner.graph_module = module = torch.fx.symbolic_trace(function)
        partitions = partitioner.propose_partitions()
        with module.graph.inserting_before(module.graph.output_node()):
            module.graph.call_function(torch.ones, (1,))
        self.assertWarnsRegex(fxpart.GraphWarning, "may reorder", partitioner.fuse_partitions, partitions)

    def test_top_level_only_takes_a_cond_on_the_word_of_the_support(self):
        module = torch.export.export(Branching(), (torch.ones(1, 4),)).graph_module
        support = create_op_support(lambda _, node: node.graph is module.graph)
        for flag in (True, False):
            partitions = fxpart.fx.CapabilityBasedPartitioner(module, support, top_level_only=flag).propose_partitions()
            self.assertEqual(any("cond" in names(partition.nodes) for partition in partitions), flag)
        self.assertRaisesRegex(
            TypeError, "support file", fxpart.fx.CapabilityBasedPartitioner, module, {}, top_level_only=True
        )


class ExecuTorch(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        self.addCleanup(logging.disable, logging.NOTSET)

    def test_xnnpack_delegates_the_same_linear_layers(self):
        layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4, bias=False))
        for strict in (True, False):
            edge = to_edge(torch.export.export(layers, (torch.ones(2, 4),), strict=strict))
            expected = tags(XnnpackPartitioner(), edge)
            self.assertIn("aten_addmm_default", expected[0])
            with mock.patch.object(gemm_configs, "get_source_partitions", fxpart.compat.get_source_partitions):
                self.assertEqual(tags(XnnpackPartitioner(), edge), expected)
            # It looks for the weight among `nodes` and `input_nodes`, and fxpart's own answer has it in `params`.
            with mock.patch.object(gemm_configs, "get_source_partitions", fxpart.fx.get_source_partitions):
                self.assertNotEqual(tags(XnnpackPartitioner(), edge), expected)

    def test_aoti_keeps_its_cond(self):
        edge = to_edge(torch.export.export(Branching(), (torch.ones(1, 4),)))
        partitioner = aoti_partitioner.AotiPartitioner("CudaBackend", [])
        expected = tags(partitioner, edge)
        self.assertIn("cond", expected[0])
        with mock.patch.object(
            aoti_partitioner, "CapabilityBasedPartitioner", fxpart.compat.CapabilityBasedPartitioner
        ):
            self.assertEqual(tags(partitioner, edge), expected)
