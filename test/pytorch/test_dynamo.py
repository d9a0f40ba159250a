"""The graphs that torch.compile gives a backend answer as exports do."""

import copy
import tempfile
import unittest
from pathlib import Path

import fxpart
import torch
from forms import compiled, fused, module_of
from torch import nn
from zoo import exported, model


def captured(module, inputs):
    graphs = []
    torch._dynamo.reset()
    compiled(module, inputs, lambda graph, flat: graphs.append(graph) or graph(*flat))
    return graphs[0]


def calls(graph, source):
    with tempfile.TemporaryDirectory() as folder:
        fxpart.save(graph, file := Path(folder) / "graph.json")
        partitions = fxpart.get_source_partitions(fxpart.load(file), [source])[source]
    return [(p.module_path, sorted(node.state.name for node in p.params), len(p.input_nodes)) for p in partitions]


class Dynamo(unittest.TestCase):
    def test_the_same_calls_with_the_same_params(self):
        for name, sources in (
            ("resnet18", ["nn.Conv2d", "nn.BatchNorm2d", "nn.ReLU", "BasicBlock", "add", "torch.flatten"]),
            ("llama", ["nn.Linear", "LlamaMLP", "LlamaRMSNorm", "silu", "F.scaled_dot_product_attention"]),
        ):
            graph = captured(*model(name))
            for source in sources:
                with self.subTest(name, source=source):
                    self.assertTrue(calls(graph, source))
                    self.assertEqual(calls(graph, source), calls(exported(name), source))
            self.assertEqual(fxpart.effects(graph).unknown_operators, [])

    def test_state_of_every_kind(self):
        inner = module_of("x", "return x + self.gain + self.table", gain=nn.Parameter(torch.ones(2)))
        inner.table = torch.ones(2)
        module = module_of("x", "return self.my_block(x) * self.scale", my_block=inner, scale=torch.ones(2))
        for graph in (found := captured(module, [torch.ones(2)]), copy.deepcopy(found)):
            summary = fxpart.summarize(graph)
            self.assertEqual([node.name for node in summary.inputs], ["l_x_"])
            self.assertEqual(
                {kind: total.count for kind, total in summary.state.items()},
                {"parameter": 1, "buffer": 1, "constant": 1},
            )

    def test_two_modules_keep_their_weights_apart(self):
        first, second, graphs = nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False), []
        torch.compile(lambda x: second(first(x)), backend=lambda graph, _: graphs.append(graph) or graph)(torch.ones(2))
        self.assertEqual(fxpart.summarize(graphs[0]).state["parameter"].bytes, 32)

    def test_patterns_and_splits(self):
        module, inputs = model("resnet18")
        graph = captured(module, inputs)
        self.assertEqual(len(fxpart.find_matches(graph, "relu(batch_norm(conv2d(x, w{state})))").matches), 9)
        result = compiled(module, inputs, lambda graph, flat: fused(graph, lambda n: "relu" in str(n.target))(*flat))
        self.assertTrue(torch.equal(result, module(*inputs)))
