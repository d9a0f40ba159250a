"""What is read from a program's file is what is read from the live program, and what PyTorch says of it."""

import copy
import json
import random
import warnings
import zipfile

import fxpart
import sympy
import torch
import transformers
from command import CommandTest
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import generate_etrecord
from torch import nn
from torch._library.opaque_object import register_opaque_type
from torch.export import Dim
from torch.export.experimental import _export_forward_backward
from torch.export.pt2_archive._package import package_pt2
from torch.utils._sympy import functions
from torchao import quantization


class Wrapper(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def exported(function, *inputs, dynamic=None, **parts):
    return torch.export.export(Wrapper(function, **parts).eval(), inputs, dynamic_shapes=dynamic and (dynamic,))


class Setting:
    def __init__(self, factor):
        self.factor = factor

    def __eq__(self, other):
        return self.factor == other.factor

    def __hash__(self):
        return hash(self.factor)

    def __fx_repr__(self):
        return f"Setting({self.factor})", {"Setting": Setting}


class ReadingTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", fxpart.GraphWarning)

    def forms(self, program, save=torch.export.save):
        """The live program, its file and that file's graph JSON, which must not differ."""
        save(program, self.folder / "model.pt2")
        from_file = fxpart.load(self.folder / "model.pt2")
        fxpart.save(from_file, self.folder / "model.json")
        forms = [program, from_file, fxpart.load(self.folder / "model.json")]
        for form in forms[1:]:
            self.assertEqual(fxpart.diff(form, program).changes, [])
        return forms

    def values(self, form):
        if not isinstance(form, fxpart.Graph):
            fxpart.save(form, self.folder / "live.json")
            form = fxpart.load(self.folder / "live.json")
        return {node.name: node.value for node in form.nodes}


class Weights(ReadingTest):
    def test_subclasses_count_as_the_inner_tensors_that_are_read(self):
        for config, inner in (
            (quantization.Int8WeightOnlyConfig(), ["qdata", "scale"]),
            (quantization.Int8DynamicActivationInt8WeightConfig(), ["qdata", "scale"]),
            (quantization.Float8WeightOnlyConfig(), ["qdata", "scale"]),
            (quantization.IntxWeightOnlyConfig(), ["qdata", "scale", "zero_point"]),
        ):
            model = nn.Sequential(nn.Linear(32, 16, bias=False))
            quantization.quantize_(model, config)
            size = sum(getattr(model[0].weight, name).nbytes for name in inner)
            for form in self.forms(torch.export.export(model, (torch.ones(2, 32),))):
                with self.subTest(config=type(config).__name__, form=type(form).__name__):
                    total = fxpart.summarize(form).state["parameter"]
                    self.assertEqual((total.count, total.bytes, total.unknown), (1, size, 0))
                    (layer,) = fxpart.get_source_partitions(form, ["nn.Linear"])["nn.Linear"]
                    self.assertEqual([node.name for node in layer.input_nodes], ["input"])
                    self.assertEqual(len(layer.params), len(inner))
                    self.assertEqual(fxpart.plan_quantization(form, "xnnpack").weight_bytes, size)

    def test_tied_weights_count_as_pytorch_counts_them(self):
        config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=32, n_positions=8, use_cache=False)
        model = transformers.GPT2LMHeadModel(config).eval()
        expected = fxpart.StateTotal(len(list(model.parameters())), sum(p.nbytes for p in model.parameters()))
        program = torch.export.export(model, (torch.ones(1, 4, dtype=torch.int64),))
        for form in (*self.forms(program), program.module(), torch.export.load(self.folder / "model.pt2")):
            summary = fxpart.summarize(form)
            self.assertEqual(summary.state["parameter"], expected)
            self.assertEqual(
                [sorted(pair) for pair in summary.tied.items()], [["lm_head.weight", "transformer.wte.weight"]]
            )
        self.assertEqual(fxpart.summarize(program.graph_module).state["parameter"], expected)

    def test_slices_of_one_storage_are_not_tied_and_a_transpose_is(self):
        whole = torch.ones(4, 4)
        views = {"left": whole[:, :2], "top": whole[:2], "bottom": whole[2:], "flipped": whole[2:].T, "whole": whole}
        parts = {name: nn.Parameter(view) for name, view in views.items()}
        for form in self.forms(exported(lambda s, x: x + sum(p.sum() for p in s.parameters()), whole[0] + 1, **parts)):
            self.assertEqual(fxpart.summarize(form).tied, {"flipped": "bottom"})

    def test_weights_without_data_are_not_tied(self):
        with torch.device("meta"):
            program = torch.export.export(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), (torch.ones(4),))
        for form in self.forms(program):
            self.assertEqual(fxpart.summarize(form).state["parameter"], fxpart.StateTotal(4, 160))


class Sizes(ReadingTest):
    def test_expressions_and_ranges(self):
        def function(_, x, y):
            rows = x.shape[0]
            kept = x[x.sum(-1) > 0]
            return x[1:], x[::2], torch.cat([x, y]).flatten(), kept, x.new_ones(rows % 3 + 2), x * (rows / 2)

        dynamic = ({0: Dim.AUTO}, {0: Dim("n", min=3, max=64)})
        forms = self.forms(exported(function, torch.ones(11, 4), torch.ones(5, 4), dynamic=dynamic))
        live, *others = map(self.values, forms)
        symbolic = {name: (value.shape, value.expression, value.bytes_known) for name, value in live.items()}
        self.assertIn((None, f"Mod({live['inputs_0'].shape[0]}, 3) + 2", True), symbolic.values())
        self.assertIn((("u0", 4), None, False), symbolic.values())
        for values in others:
            self.assertEqual({name: (v.shape, v.expression, v.bytes_known) for name, v in values.items()}, symbolic)
        for form in (*forms, forms[0].module()):
            ranges = fxpart.summarize(form).ranges
            self.assertEqual((ranges["u0"], ranges[live["inputs_1"].shape[0]]), ((0, None), (3, 64)))

    def test_both_of_sympys_spellings_become_one_with_the_same_value(self):
        rng = random.Random(0)
        symbols = sympy.symbols("s0 s7 s12 u3", integer=True, positive=True)
        steps = [
            *(lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: -a * b, lambda a, b: a**2 - b),
            *(lambda a, _: a / 2, lambda a, _: a / symbols[0], functions.Max, functions.Min),
            lambda a, _: functions.FloorDiv(a, symbols[1] + 1) if a.is_integer else a,
            lambda a, _: functions.PythonMod(a, 5) if a.is_integer else a,
        ]

        def draw(depth):
            if depth == 0:
                return rng.choice([*symbols, sympy.Integer(rng.randint(-3, 9))])
            return rng.choice(steps)(draw(depth - 1), draw(rng.randrange(depth)))

        expressions = [draw(rng.randint(1, 4)) for _ in range(300)]
        expressions += [rng.choice([sympy.Eq, sympy.Ne, sympy.Le, sympy.Gt])(draw(2), draw(1)) for _ in range(40)]
        expressions += [a & b | ~(a & c) for a, b, c in zip(*[iter(expressions[-30:])] * 3, strict=True)]

        def read(texts):
            sizes = [{"as_expr": {"expr_str": text}} for text in texts]
            graph = {"inputs": [{"as_tensor": {"name": "x"}}], "nodes": [], "outputs": []}
            graph["tensor_values"] = {"x": {"sizes": sizes}}
            return fxpart.load(json.dumps({"graph_module": {"graph": graph}}).encode()).nodes[0].value.shape

        spelled = read(map(sympy.srepr, expressions))
        self.assertEqual(read(map(str, expressions)), spelled)
        self.assertEqual(read(spelled), spelled)
        point = dict(zip(symbols, map(sympy.Integer, (3, 5, 7, 11)), strict=True))
        names = {str(symbol): value for symbol, value in point.items()} | {"Max": max, "Min": min}
        names["PythonMod"] = lambda a, b: a % b
        for expression, text in zip(expressions[:300], spelled, strict=False):
            self.assertAlmostEqual(float(eval(text, names)), float(expression.subs(point)), msg=text)


class Arguments(ReadingTest):
    def test_unusual_numbers(self):
        for number in (2**63, 2**64 - 1, 0x9E3779B97F4A7C15, -2j, 2j, 1.5 - 1e20j, complex(0, -0.0)):
            _, *loaded = self.forms(exported(lambda _, x, number=number: x * number, torch.ones(2)))
            for graph in loaded:
                self.assertEqual(graph["mul"].args[1], fxpart.Literal(str(number)))

    def test_an_object_that_is_a_constant(self):
        register_opaque_type(Setting, typ="value")

        @torch.library.custom_op("reading::scale", mutates_args=())
        def scale(x: torch.Tensor, setting: Setting) -> torch.Tensor:
            return x * setting.factor

        scale.register_fake(lambda x, _: torch.empty_like(x))
        _, *loaded = self.forms(exported(lambda _, x: scale(x, Setting(2)), torch.ones(2)))
        for graph in loaded:
            self.assertRegex(graph["scale"].args[1].text, r"^<.*Setting>$")

    def test_loss_and_gradients(self):
        program = _export_forward_backward(exported(lambda s, x: s.fc(x).sum(), torch.ones(2, 3), fc=nn.Linear(3, 2)))
        loss, weight, bias = (node.name for node in program.graph.output_node().args[0])
        for form in self.forms(program):
            summary = fxpart.summarize(form)
            self.assertEqual(summary.loss.name, loss)
            self.assertEqual({k: v.name for k, v in summary.gradients.items()}, {"fc.weight": weight, "fc.bias": bias})


class Archives(ReadingTest):
    def test_any_model_name(self):
        names = ("org/encoder", "models/a", "extra/b", "org/c.v2", "plain")
        programs = {}
        for size, name in enumerate(names, 1):
            fc = nn.Linear(size, 1, bias=False)
            programs[name] = exported(lambda s, x: s.a(x) + s.b(x), torch.ones(size), a=fc, b=fc)
        package_pt2(str(file := self.folder / "several.pt2"), exported_programs=programs)
        self.assertEqual(set(self.refusal("info", file).rpartition(": ")[2].partition(" (")[0].split(", ")), set(names))
        for size, name in enumerate(names, 1):
            self.assertEqual(self.ask("info", file, "--model", name)["state"]["parameter"]["bytes"], 4 * size)

    def test_executorchs_own_operators_and_dtypes(self):
        program = exported(lambda _, x: (x.to(torch.uint16), x.to(torch.float8_e4m3fn)), torch.ones(8))
        edge = exir.to_edge(program, compile_config=exir.EdgeCompileConfig(_check_ir_validity=False))
        _, graph, _ = self.forms(edge.exported_program(), exir.save)
        self.assertEqual([node.value.dtype for node in graph.nodes[1:-1]], ["uint16", "float8_e4m3fn"])

    def test_lowered_programs_and_etrecords(self):
        program = exported(lambda s, x: s.fc(x).sort()[0].relu(), torch.ones(2, 4), fc=nn.Linear(4, 4))
        edge = exir.to_edge(program)
        lowered = copy.deepcopy(edge).to_backend(XnnpackPartitioner())
        _, graph, _ = self.forms(lowered.exported_program(), exir.save)
        self.assertEqual(
            [node.name for node in graph["executorch_call_delegate"].args], ["lowered_module_0", "inputs_0"]
        )
        final = lowered.to_executorch()
        self.forms(final.exported_program(), exir.save)

        generate_etrecord(record := self.folder / "record.bin", edge, final, exported_program=program)
        self.assertTrue(zipfile.is_zipfile(record))
        self.assertEqual(fxpart.diff(fxpart.load(record), edge.exported_program()).changes, [])
        self.assertEqual(fxpart.diff(fxpart.load(record, model="exported_program"), program).changes, [])
