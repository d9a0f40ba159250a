"""Traces that PyTorch records, against what is known of the runs behind them."""

import collections
import json
import tempfile
import threading
import unittest
from pathlib import Path

import fxpart
import torch
import torch.fx.experimental._config as fx_config
import zoo
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import while_loop
from torch.profiler._utils import map_recorded_events_to_aten_ops_with_stack_trace as add_node_names
from torchvision.models.resnet import BasicBlock, ResNet


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        with torch.no_grad():
            y = self.fc(x).sin()
        y = torch.cond(x.sum() > 0, lambda t: t.cos().relu(), lambda t: t.tanh(), (y,))
        _, y = while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, t.exp().sigmoid()), (torch.tensor(0), y))
        return map_rows(lambda row: row.sqrt(), y)


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda t: self.a(t), lambda t: self.b(t), (x,))


def outermost(events):
    end = 0
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        if event["ts"] >= end:
            end = event["ts"] + event["dur"]
            yield event


def operators(trace):
    return list(outermost(event for event in trace["traceEvents"] if event["name"].startswith("aten::")))


class Traces(unittest.TestCase):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "trace.json"

    def record(self, run, runs=2, grad=False, **options):
        with torch.set_grad_enabled(grad), torch.profiler.profile(**{"record_shapes": True} | options) as profiler:
            for _ in range(runs):
                run()
        profiler.export_chrome_trace(str(self.file))
        return json.loads(self.file.read_text())

    def check_against_names(self, program, *inputs):
        """PyTorch's own names are the truth. They are taken away step by step, and the answer must stay."""
        with fx_config.patch(enrich_profiler_metadata=True):
            module = program.module()
            trace = self.record(lambda: [(module(*given), torch.randperm(3)) for given in inputs])
        add_node_names(trace)
        expected = collections.Counter()
        for event in operators(trace):
            if "node_name" in event["args"]:
                expected[event["args"]["node_name"]] += event["dur"] / 1e6 / (2 * len(inputs))
        for evidence, argument in (
            ("names", None),
            ("markers", "node_name"),
            ("shapes", None),
            ("order", "Input Dims"),
        ):
            for event in trace["traceEvents"]:
                event.get("args", {}).pop(argument, None)
            if evidence == "shapes":
                trace["traceEvents"] = [event for event in trace["traceEvents"] if not event["name"].startswith("##")]
            self.file.write_text(json.dumps(trace))
            measured, got = fxpart.profile(program, self.file), collections.Counter()
            for time in measured.nodes:
                got[time.node.name] += time.own_seconds
            self.assertEqual((measured.aligned_by, measured.runs), (evidence, 2 * len(inputs)))
            self.assertEqual([left.name for left in measured.unplaced], ["aten::randperm"])
            for name in got | expected:
                self.assertAlmostEqual(got[name], expected[name], 10, f"{name} by {evidence}")
        return measured

    def test_models_by_names_markers_shapes_and_order(self):
        for name in ("decoder", "mutating", "resnet18", "llama"):
            with self.subTest(name):
                self.assertEqual(self.check_against_names(zoo.exported(name), zoo.model(name)[1]).without_events, [])

    def test_branches_and_loops_at_several_sizes(self):
        program = torch.export.export(Flow(), (torch.ones(3, 4),), dynamic_shapes=({0: torch.export.Dim.AUTO},))
        measured = self.check_against_names(program, (torch.ones(2, 4),), (-torch.ones(5, 4),))
        by_name = {time.node.name: time for time in measured.nodes}
        self.assertEqual([by_name[name].events for name in ("cos", "tanh", "exp", "sqrt")], [2, 2, 12, 14])
        inside = sum(by_name[name].seconds for name in ("cos", "relu", "tanh"))
        self.assertAlmostEqual(by_name["cond"].seconds, by_name["cond"].own_seconds + inside, 12)

    def test_a_branch_that_cannot_be_told_is_not_guessed(self):
        program = torch.export.export(Twins(), (x := torch.ones(3, 4),))
        module = program.module()
        trace = self.record(lambda: module(x), runs=1)
        measured = fxpart.profile(program, self.file)
        self.assertEqual(zoo.names(measured.without_events), ["linear", "linear"])
        self.assertAlmostEqual(measured.placed_seconds, sum(event["dur"] for event in operators(trace)) / 1e6, 10)
        self.assertIn("the branches of cond look alike", " ".join(measured.notes))

    def check_layers(self, graph, trace, runs=2):
        """In a trace of nothing but runs, the n-th convolution or linear is that of the n-th such node."""
        measured = fxpart.profile(graph, self.file)
        events = [event["dur"] / 1e6 for event in operators(trace) if event["name"] in ("aten::conv2d", "aten::linear")]
        layers = [
            time for time in measured.nodes if any(word in str(time.node.target).lower() for word in ("conv", "linear"))
        ]
        self.assertEqual((measured.runs, len(layers) * runs), (runs, len(events)))
        for number, time in enumerate(layers):
            self.assertAlmostEqual(time.seconds, sum(events[number :: len(layers)]) / runs, 10)

    def test_eager_runs_of_the_original_module(self):
        for name in ("classifier", "mobilenet_v3", "llama", "bert"):
            module, inputs = zoo.model(name)
            for shapes in (True, False):
                with self.subTest(name, shapes=shapes):
                    self.check_layers(zoo.exported(name), self.record(lambda: module(*inputs), record_shapes=shapes))  # noqa: B023

    def test_hooks_a_backward_pass_and_threads(self):
        module, inputs = zoo.model("classifier")
        program = zoo.exported("classifier")

        def watch(_module, _inputs, output):
            output.relu().abs().max().item()

        def step():
            torch.autograd.grad(module(*inputs).sum(), list(module.parameters()))

        with nn.modules.module.register_module_forward_hook(watch):
            self.check_layers(program, self.record(lambda: module(*inputs)))
        self.check_layers(program, self.record(step, grad=True))
        self.assertIn(
            "ConvolutionBackward", " ".join(left.name for left in fxpart.profile(program, self.file).unplaced)
        )

        def in_threads():
            threads = [threading.Thread(target=module, args=inputs) for _ in range(3)]
            for action in ("start", "join"):
                for thread in threads:
                    getattr(thread, action)()

        self.record(in_threads, 1, experimental_config=torch.profiler._ExperimentalConfig(profile_all_threads=True))
        self.assertEqual(fxpart.profile(program, self.file).runs, 3)

    def test_a_symbolic_trace_calls_modules_and_functions(self):
        module, inputs = zoo.model("classifier")
        trace = self.record(lambda: module(*inputs), runs=1)
        measured = fxpart.profile(torch.fx.symbolic_trace(module), self.file)
        self.assertEqual(
            [round(time.seconds * 1e6, 3) for time in measured.nodes], [e["dur"] for e in operators(trace)]
        )

    def test_similar_models_are_refused(self):
        image = zoo.model("resnet18")[1]
        tokens = zoo.model("llama")[1]
        deeper = zoo.language("llama", num_key_value_heads=1)()[0]
        deeper.layers.append(deeper.layers[0])
        deeper.config.num_hidden_layers = 2
        for name, other, inputs, shapes in (
            ("resnet18", ResNet(BasicBlock, [3, 4, 6, 3]), image, (True, False)),
            ("resnet18", ResNet(BasicBlock, [2, 2, 2, 1]), image, (True, False)),
            ("resnet18", ResNet(BasicBlock, [2, 2, 2, 2], num_classes=10), image, (True,)),
            ("llama", deeper, tokens, (True, False)),
            ("llama", zoo.language("llama", num_key_value_heads=1, hidden_act="gelu")()[0], tokens, (True, False)),
            ("llama", zoo.language("llama", num_key_value_heads=2)()[0], tokens, (True,)),
        ):
            for has_shapes in shapes:
                self.record(lambda: other.eval()(*inputs), record_shapes=has_shapes)  # noqa: B023
                with (
                    self.subTest(name, shapes=has_shapes),
                    self.assertRaisesRegex(fxpart.InputError, "no whole run|deeper"),
                ):
                    fxpart.profile(zoo.exported(name), self.file)

    def test_timeline_reads_frames_and_call_stacks_alike(self):
        module, inputs = zoo.model("decoder")
        verbose = torch.profiler._ExperimentalConfig(verbose=True)
        trace = self.record(lambda: module(*inputs), with_stack=True, experimental_config=verbose)
        found = fxpart.timeline(self.file, [torch.nn.functional.silu, torch.ops.aten.mul.Tensor])
        line = type(module.layers[0].mlp).forward.__code__.co_firstlineno
        self.assertEqual([(site.line, site.function, site.count) for site in found.sites], [(line, "forward", 4)])
        trace["traceEvents"] = [event for event in trace["traceEvents"] if event.get("cat") != "python_function"]
        self.file.write_text(json.dumps(trace))
        by_argument = fxpart.timeline(self.file, ["silu", "mul"])
        self.assertEqual(
            [(site.line, site.count, site.seconds) for site in by_argument.sites], [(line, 4, found.sites[0].seconds)]
        )
