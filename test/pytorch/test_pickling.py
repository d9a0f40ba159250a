"""Answers about live graphs are pickled if PyTorch can pickle their nodes, and otherwise say what to do."""

import copy
import pickle
import unittest

import fxpart
import fxpart.fx
import torch
from torch import nn


@torch.library.custom_op("pickling::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x.add_(1)


def layers(count):
    return nn.Sequential(*(nn.Linear(2, 2) for _ in range(count)))


class LivePickling(unittest.TestCase):
    def test_a_short_traced_graph_goes_with_its_answer(self):
        found = fxpart.get_source_partitions(torch.fx.symbolic_trace(layers(2)), [nn.Linear])
        for made in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
            self.assertEqual([repr(p.nodes) for p in made[nn.Linear]], ["[_0]", "[_1]"])

    def test_other_live_nodes_are_refused_plainly(self):
        exported = torch.export.export(layers(1), (torch.ones(2),))
        for graph in (exported, torch.fx.symbolic_trace(layers(3000))):
            for answer in (fxpart.get_source_partitions(graph, [nn.Linear])[nn.Linear][0], fxpart.summarize(graph)):
                self.assertRaisesRegex(TypeError, "cannot be pickled; keep their names", pickle.dumps, answer)
                self.assertRaisesRegex(TypeError, "cannot be copied; keep their names", copy.deepcopy, answer)
                self.assertEqual(copy.copy(answer), answer)
        self.assertRaisesRegex(TypeError, "cannot be pickled; write it", pickle.dumps, fxpart.fx.Snapshot(exported))

    def test_an_answer_without_nodes_is_plain_data(self):
        found = fxpart.list_sources(torch.export.export(layers(1), (torch.ones(2),)))
        self.assertEqual(pickle.loads(pickle.dumps(found)), found)

    def test_a_diff_is_refused_for_either_of_its_graphs(self):
        traced, exported = torch.fx.symbolic_trace(layers(1)), torch.export.export(layers(2), (torch.ones(2),))
        for pair in ((traced, exported), (exported, traced)):
            self.assertRaisesRegex(TypeError, "cannot be pickled; keep their names", pickle.dumps, fxpart.diff(*pair))

    def test_an_extracted_graph_never_loses_a_live_operators_schema(self):
        graph = torch.fx.Graph()
        call = graph.call_function(torch.ops.pickling.bump.default, (graph.placeholder("x"),))
        graph.output(call)
        self.assertRaisesRegex(TypeError, "came from live operators", pickle.dumps, fxpart.extract(graph, [call]))
        piece = fxpart.extract(torch.fx.symbolic_trace(layers(2)), ["_0"])
        self.assertIs(pickle.loads(pickle.dumps(piece)), piece)
