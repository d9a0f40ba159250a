"""Files of the newest PyTorch, and the operators that it added or removed."""

import json
import unittest
import warnings

import fxpart
from command import FIXTURES


def saved(name):
    return FIXTURES / f"{name}.torch2.15.pt2"


class Torch215(unittest.TestCase):
    def test_compat_gives_its_partitions_in_its_order(self):
        self.enterContext(warnings.catch_warnings(action="ignore", category=fxpart.GraphWarning))
        for file in map(saved, ("spellings.default", "spellings.strict")):
            graph, answers = fxpart.load(file), json.loads(file.with_suffix(".answers.json").read_text())
            self.assertTrue(any(answers["ordered_partitions"].values()))
            found = fxpart.get_source_partitions(graph, list(answers["ordered_partitions"]), compat="2.14")
            for source, expected in answers["ordered_partitions"].items():
                parts = [(p.nodes, p.input_nodes, p.output_nodes, p.params) for p in found[source]]
                self.assertEqual([[list(map(graph.nodes.index, part)) for part in p] for p in parts], expected, source)

    def test_its_graphs_are_those_of_2_13(self):
        def contents(file):
            return [repr((n.qualified_name, n.target, n.args, n.value, n.module_path)) for n in fxpart.load(file)]

        for name in ("spellings.default", "spellings.strict", "branching.strict", "dynamic.core"):
            self.assertEqual(contents(saved(name)), contents(FIXTURES / f"{name}.torch2.13.pt2"), name)
            self.assertRegex(fxpart.summarize(fxpart.load(saved(name))).provenance.torch_version, r"^2\.15\.")

    def test_added_and_removed_operators_are_known(self):
        targets = [f"aten.{name}.default" for name in ("linalg_polar", "cholesky", "qr", "absent")]
        calls = [
            {"name": f"y{i}", "op": "call_function", "target": target, "args": [{"node": "x"}]}
            for i, target in enumerate(targets)
        ]
        graph = fxpart.load(json.dumps({"nodes": [{"name": "x", "op": "placeholder"}, *calls]}).encode())
        self.assertEqual(fxpart.effects(graph).unknown_operators, ["aten.absent.default"])

    def test_an_assignment_to_data_shares_storage(self):
        x, y = {"node": "x"}, {"node": "y"}
        for operator in ("set_data", "shallow_copy_data_"):
            nodes = [
                *({"name": name, "op": "placeholder"} for name in "xy"),
                {"name": "assign", "op": "call_function", "target": f"aten.{operator}.default", "args": [x, y]},
                {"name": "write", "op": "call_function", "target": "aten.relu_.default", "args": [x]},
                {"name": "read", "op": "call_function", "target": "aten.sin.default", "args": [y]},
            ]
            orderings = fxpart.effects(fxpart.load(json.dumps({"nodes": nodes}).encode())).orderings
            self.assertIn(("write", "read"), [(o.before.name, o.after.name) for o in orderings], operator)
