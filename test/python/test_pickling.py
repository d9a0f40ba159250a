"""Every public class can be pickled and copied, or says what to do instead."""

import copy
import dataclasses
import json
import multiprocessing
import pickle
import re
import shutil
import warnings

import fxpart
from command import EXAMPLE, FIXTURES, ROOT, CommandTest, fixture
from fxpart._pickling import HoldsNodes

EXAMPLES = ROOT / "examples"
TRACE = EXAMPLES / "classifier.trace.json.gz"
CLASSES = {value for value in map(vars(fxpart).get, fxpart.__all__) if isinstance(value, type)}


def answers():
    """Between them, these hold an instance of every public class but the exceptions and Program."""
    graph, mutating = fxpart.load(EXAMPLE), fxpart.load(fixture("mutating.default"))
    core, support = fxpart.load(fixture("classifier.core")), EXAMPLES / "npu_support.json"
    calls = [node for node in graph if node.op == "call_function"]
    unknown = {"name": "y", "op": "call_function", "target": "mylib.f.default", "args": [{"node": "x"}]}
    draw = {"name": "noise", "op": "call_function", "target": "aten.rand_like.default", "args": [{"node": "x"}]}
    odd = fxpart.load(json.dumps({"nodes": [{"name": "x", "op": "placeholder"}, unknown, draw]}).encode())
    return [
        *(graph, calls[0], calls[0].value, calls[0].args[1].state, fxpart.Literal("cpu"), fxpart.summarize(graph)),
        *(fxpart.Limits(nodes=9), fxpart.ModuleSelection(modules=["head"]), fxpart.Backend("npu", support)),
        *(linear_partitions(graph), fxpart.list_sources(graph), fxpart.call_tree(graph)),
        fxpart.make_region(graph, calls[:2]),
        fxpart.find_sequential_partitions(graph, ["hardswish", "conv2d"], fusible=True),
        *(fxpart.connectivity(graph, calls[:1], calls[5:]), fxpart.find_sites(graph, calls), fxpart.diff(graph, core)),
        *(fxpart.find_matches(graph, "relu(x)"), fxpart.explain_match(graph, "relu(tanh(x))", "relu")),
        fxpart.plan_quantization(graph, EXAMPLES / "integer_npu_preset.json"),
        *(fxpart.plan_quantization(graph, "xnnpack"), fxpart.QuantConfig()),
        *(fxpart.effects(mutating), fxpart.effects(odd), fxpart.suggest_operators(graph, support)),
        fxpart.split(graph, support),
        fxpart.split(graph, {"unsupported": ["aten.relu"]}, keep_together=[["hardswish", "add"]]),
        fxpart.validate_partitions(graph, [[calls[0], calls[2]]]),
        *(fxpart.cost(graph, by="module"), fxpart.cost(odd), fxpart.flop_share(graph, [calls[:1]])),
        *(fxpart.stages(graph, 2), fxpart.profile(graph, TRACE), fxpart.timeline(TRACE, ["linear"])),
        fxpart.rewrite(graph, "relu(x)", "aten.relu6.default(x)", guards=["size(x, 1) == 4"]),
        fxpart.rewrite(graph, "relu(x)", "aten.tanh.default(x)"),
        fxpart.Page("<html>", None),
    ]


def instances_in(value):
    yield value
    if isinstance(value, dict):
        value = list(value.items())
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    for item in value if isinstance(value, list | tuple) else ():
        yield from instances_in(item)


def described(value):
    """All that an object shows, in a form that another process can compare."""
    return [
        (type(item).__name__, item.html if isinstance(item, fxpart.Page) else str(item)) for item in instances_in(value)
    ]


def contents(graph):
    fields = ["qualified_name", "op", "target", "args", "kwargs", "users", "value", "state", "meta"]
    return [repr([getattr(node, field) for field in fields]) for node in graph], str(fxpart.effects(graph))


def linear_partitions(graph):
    return fxpart.get_source_partitions(graph, ["nn.Linear", "nn.GRU"])


class Pickling(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(warnings.catch_warnings(action="ignore", category=fxpart.GraphWarning))
        cls.answers = answers()
        cls.worker = cls.enterClassContext(multiprocessing.get_context("spawn").Pool(1))

    def test_no_public_class_is_left_out(self):
        tried = {type(item) for item in instances_in(self.answers)} | {fxpart.Program}
        self.assertEqual({cls.__name__ for cls in CLASSES - tried if not issubclass(cls, Exception)}, set())

    def test_every_class_with_nodes_checks_for_live_ones(self):
        holders = {
            cls
            for cls in filter(dataclasses.is_dataclass, CLASSES)
            if any(re.search(r"\b(N|Any)\b", field.type) for field in dataclasses.fields(cls))
        }
        self.assertLess({fxpart.Split, fxpart.Change}, holders)
        self.assertEqual([cls for cls in holders if not issubclass(cls, HoldsNodes)], [])

    def test_a_copy_equals_its_original(self):
        for answer in self.answers:
            pickled = [pickle.loads(pickle.dumps(answer, protocol)) for protocol in (0, pickle.HIGHEST_PROTOCOL)]
            for made in (copy.copy(answer), copy.deepcopy(answer), *pickled):
                self.assertEqual(described(made), described(answer))
                if not isinstance(answer, fxpart.Page):
                    self.assertEqual(made, answer)

    def test_another_process_sees_the_same(self):
        self.assertEqual(self.worker.apply(described, [self.answers]), described(self.answers))

    def test_exceptions_keep_their_fields(self):
        for cls in (cls for cls in CLASSES if issubclass(cls, Exception)):
            made = pickle.loads(pickle.dumps(cls("why")))
            self.assertEqual((type(made), str(made)), (cls, "why"))
        with self.assertRaises(fxpart.PatternError) as caught:
            self.worker.apply(fxpart.find_matches, [fxpart.load(EXAMPLE), "relu(,"])
        self.assertEqual(caught.exception.column, 6)

    def test_graphs_arrive_whole(self):
        graphs = [fxpart.load(file) for file in FIXTURES.glob("*.pt2") if "two_models" not in file.name]
        graphs.append(fxpart.rewrite(fxpart.load(EXAMPLE), recipes=["fuse", "cleanup"]).graph)
        for graph in graphs:
            self.assertEqual(self.worker.apply(contents, [graph]), contents(graph), graph)

    def test_a_worker_answers_with_the_callers_nodes(self):
        graph = fxpart.load(EXAMPLE)
        found = self.worker.apply(linear_partitions, [graph])
        self.assertEqual(found, linear_partitions(graph))
        self.assertIs(found["nn.Linear"][0].nodes[0].graph, graph)
        self.assertEqual(found["nn.GRU"], [])

    def test_rules_schemas_and_limits_travel_with_a_graph(self):
        call = {"name": "y", "op": "call_function", "target": "mylib.bump.default", "args": [{"node": "x"}]}
        file = self.write("graph.json", {"nodes": [{"name": "x", "op": "placeholder"}, call]})
        schemas = self.write("schemas.txt", "# Ours\n\nmylib::bump(Tensor(a!) x) -> ()\n")
        piece = fxpart.extract(fxpart.load(file, schemas=[schemas]), ["y"])
        self.assertEqual(self.worker.apply(fxpart.effects, [piece]).mutations[0].writers, [piece["y"]])
        for change in (lambda: schemas.write_text("mylib::bump(Tensor x) -> ()"), schemas.unlink):
            change()
            self.assertRaisesRegex(TypeError, "cannot be pickled: .* has changed since", pickle.dumps, piece)

        graph = fxpart.load(EXAMPLE, rules=EXAMPLES / "rules.json", limits=fxpart.Limits(matches=1))
        self.assertEqual(len(self.worker.apply(fxpart.get_source_partitions, [graph, ["activation"]])["activation"]), 4)
        self.assertRaises(fxpart.BudgetError, self.worker.apply, fxpart.find_matches, [graph, "relu(x)"])

    def test_a_program_is_copied_and_not_pickled(self):
        program = fxpart.load_program(shutil.copy(EXAMPLE, self.folder))
        copy.deepcopy(program).save(self.folder / "copy.pt2")
        self.assertEqual(contents(fxpart.load(self.folder / "copy.pt2")), contents(program.graph))
        with self.assertRaisesRegex(TypeError, "cannot be pickled; pass the path to fxpart.load_program"):
            pickle.dumps(program)
