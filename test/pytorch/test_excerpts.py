"""A question about a live graph converts only the nodes that it needs. A snapshot, which holds all, is its twin."""

import itertools
import random
import types
import unittest
import warnings

import fxpart.fx
import torch
from executorch.exir import to_edge
from forms import compiled, module_of
from fxpart._graph import converted
from fxpart.fx import Snapshot, check_subgraphs_connected, get_source_partitions
from fxpart.quantizer import PresetQuantizer
from test_quantizers import quantize
from torch import nn
from torch.fx.passes.utils import source_matcher_utils as upstream
from torchao import quantization
from zoo import exported, model

ABSENT = ["nn.LSTM", "mylib.missing", "my.package.function", "erfinv", "op:aten", "op:higher_order", "getitem"]


@torch.library.custom_op("excerpts::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x.add_(1)


def oddities():
    """Results that are picked, a wrapped operator, and a block that decomposition inlines."""
    body = """a, b = self.fc(x).chunk(2, 1)
values, indices = torch.max(a * b, 0)
torch.ops.excerpts.bump(values)
with torch.no_grad():
 y = self.fc(x).relu()
return values[0] + indices, torch.cat([y, x])[: x.shape[0]]"""
    return module_of("x", body, fc=nn.Linear(4, 4)), (torch.randn(3, 4),)


def answer(ask, graph):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = ask(graph)
    return found, [str(warning.message) for warning in caught]


class Excerpts(unittest.TestCase):
    def check(self, graph, rounds=12):
        whole, rng = Snapshot(graph), random.Random(0)
        for compat in (None, "2.4", "2.14"):
            present = [count.source for count in fxpart.list_sources(whole, compat=compat)]
            pool = present + ABSENT + ["excerpts.bump"]
            asked = [[source] for source in pool] + [rng.sample(pool, rng.randint(2, 4)) for _ in range(rounds)]
            for sources in asked:
                refused = rng.choice(whole.nodes)
                keeps = rng.choice([None, lambda node, refused=refused: node is not refused])
                self.check_question(graph, whole, sources, keeps, compat)

    def check_question(self, graph, whole, sources, keeps, compat):
        def partitions(asked):
            return list(get_source_partitions(asked, sources, keeps, compat=compat).items())

        def chains(asked):
            return fxpart.find_sequential_partitions(asked, [sources, sources], keeps, compat=compat).matches

        for ask in (partitions, chains):
            self.assertEqual(answer(ask, graph), answer(ask, whole), (ask.__name__, sources, compat))

    def check_exports(self, program, edge=True):
        self.check(program)
        self.check(program.graph)
        self.check(program.module())
        self.check(program.run_decompositions())
        if edge:
            self.check(to_edge(program).exported_program())

    def test_exports(self):
        for name, strict in itertools.product(
            ("classifier", "spellings", "branching", "mutating", "named"), (False, True)
        ):
            with self.subTest(name, strict=strict):
                self.check_exports(exported(name, strict), edge=name == "classifier")

    def test_larger_models(self):
        for name, strict in (("llama", False), ("bert", False), ("squeezenet", True)):
            with self.subTest(name):
                self.check(exported(name, strict), rounds=4)

    def test_quantized_graphs(self):
        self.check(quantize(exported("classifier"), PresetQuantizer("xnnpack"), model("classifier")[1]))
        module = nn.Sequential(nn.Linear(32, 16), nn.ReLU())
        quantization.quantize_(module, quantization.Int8WeightOnlyConfig())
        self.check_exports(torch.export.export(module, (torch.ones(2, 32),)), edge=False)

    def test_edited_graphs(self):
        module = exported("classifier").module()
        graph = module.graph
        first, *_, last = (node for node in graph.nodes if node.op == "call_function")
        weight = next(node for node in graph.nodes if node.op == "get_attr")
        with graph.inserting_after(last):
            added = graph.call_function(torch.ops.aten.cat.default, (), {"tensors": [last, first, last]})
        self.check(module, rounds=4)
        # This leaves the node's inputs in another order than its arguments.
        added.insert_arg(0, [weight, slice(last.all_input_nodes[0], None)])
        added.meta = dict(first.meta)
        self.check(module, rounds=4)

    def test_a_needed_node_out_of_order_or_reading_another_graph(self):
        module = exported("classifier").module()
        linear = next(node for node in module.graph.nodes if node.target is torch.ops.aten.linear.default)
        linear.args[0].prepend(linear)
        self.check_question(module, Snapshot(module), [nn.Linear, nn.Conv2d], None, None)
        linear.update_arg(0, torch.fx.Graph().placeholder("stranger"))
        with self.assertRaisesRegex(fxpart.InputError, "'stranger', which is erased or in another graph"):
            get_source_partitions(module, [nn.Linear])

    def test_picked_wrapped_and_inlined_calls(self):
        for strict in (False, True):
            with self.subTest(strict=strict):
                self.check_exports(torch.export.export(*oddities(), strict=strict), edge=False)

    def test_traced_and_dynamo_graphs(self):
        def check_and_run(graph, inputs):
            self.check(graph)
            return graph(*inputs)

        for module, inputs in (model("classifier"), oddities()):
            self.check(torch.fx.symbolic_trace(module))
            compiled(module, inputs, check_and_run)

    def test_graphs_that_have_lost_metadata(self):
        rng = random.Random(0)
        for strict in (False, True):
            module = torch.export.export(*oddities(), strict=strict).run_decompositions().module()
            for _ in range(4):
                for node, key in itertools.product(
                    module.graph.nodes, ("source_fn_stack", "torch_fn", "nn_module_stack", "val")
                ):
                    if rng.random() < 0.2:
                        node.meta.pop(key, None)
                self.check(module, rounds=4)

    def test_only_the_hits_and_their_inputs_are_converted(self):
        module = exported("classifier").module()
        hits = [node for node in module.graph.nodes if node.target is torch.ops.aten.linear.default]
        excerpt = converted(module, is_full=False, wanted=["aten.linear"]).nodes
        self.assertEqual(
            {node for node in excerpt if node.op == "call_function"},
            {node for hit in hits for node in (hit, *hit.all_input_nodes) if node.op == "call_function"},
        )


class Connection(unittest.TestCase):
    def test_random_node_sets_connect_as_upstreams_do(self):
        graph, rng = torch.fx.Graph(), random.Random(0)
        nodes = [graph.placeholder("x")]
        for _ in range(1500):
            nodes.append(graph.call_function(torch.add, (rng.choice(nodes[-20:]), rng.choice(nodes[-20:]))))
        pairs = [
            (rng.sample(nodes[:30], rng.randint(0, 4)), rng.sample(nodes[:30], rng.randint(0, 4))) for _ in range(200)
        ]
        # These two are too long to search without hashing.
        pairs += [(nodes[700:], nodes[:700]), (nodes[:1] + nodes[700:], nodes[:700])]
        answers = set()
        for first, second in pairs:
            a, b = types.SimpleNamespace(nodes=first), types.SimpleNamespace(nodes=second)
            answers.add(expected := upstream.check_subgraphs_connected(a, b))
            self.assertIs(check_subgraphs_connected(a, b), expected)
        self.assertEqual(answers, {True, False})
