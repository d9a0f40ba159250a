"""`fxpart.fx.rewrite` changes live graphs in place, and they still give eager's results."""

import contextlib
import copy
import io
import random
import runpy
import tempfile
import unittest

import fxpart.fx
import torch
import zoo
from command import ROOT
from forms import FORMS
from fxpart.fx import rewrite
from test_replace_pattern import STATEMENTS, export, outcome, random_model, trace
from torch import nn
from torch.nn import functional as F

aten = torch.ops.aten
EXAMPLE = runpy.run_path(ROOT / "examples" / "fold_batch_norm.py")
SILU = "mul(x, sigmoid(x))"


def counts(report):
    return {step.step: len(step.replaced) for step in report.steps if step.replaced}


def reasons(report):
    return [match.reason for step in report.steps for match in step.skipped]


def reloaded(program):
    program.validate()
    torch.export.save(program, file := io.BytesIO())
    return torch.export.load(file).module()


class Expressions(unittest.TestCase):
    def test_a_llama_is_fused_as_its_file_is(self):
        model, inputs = zoo.model("llama")
        original = torch.export.export(model, inputs, dynamic_shapes=[{1: torch.export.Dim("length", max=64)}])
        longer = torch.arange(7)[None]
        for program in (original.run_decompositions(), original):
            on_file = fxpart.rewrite(as_file(program), recipes=["fuse"])
            report = rewrite(program, recipes=["fuse", "cleanup"])
            self.assertEqual(counts(report), counts(on_file))
            self.assertEqual(counts(report)["rms_norm"], 3)
            self.assertIs(report.graph, program)
            self.assertIn("rms_norm: 3 replaced", str(report))
            for node in program.graph.find_nodes(op="call_function", target=aten.rms_norm.default):
                self.assertIsInstance(node.meta["val"].shape[1], torch.SymInt)
                self.assertIn("LlamaRMSNorm", list(node.meta["nn_module_stack"].values())[-1][1])
                self.assertIn("modeling_llama.py", node.meta["stack_trace"])
            program.validate()
            torch.testing.assert_close(program.module()(longer).last_hidden_state, model(longer).last_hidden_state)

    def test_neighbours_read_each_others_replacements(self):
        body = "y = x * x.sigmoid(); z = y * y.sigmoid(); return z * z.sigmoid()"
        x = torch.randn(3)
        for replacement in ("aten.silu.default(x)", lambda x: F.silu(x)):
            for graph in (trace("x", body), export("x", body, x), export("x", body, x).module()):
                self.assertEqual(counts(rewrite(graph, SILU, replacement)), {"": 3})
                run = reloaded(graph) if isinstance(graph, torch.export.ExportedProgram) else graph
                torch.testing.assert_close(run(x), F.silu(F.silu(F.silu(x))))

    def test_nested_graphs(self):
        body = "return torch.cond(x.sum() > 0, lambda a: a * a.sigmoid(), lambda a: a.clone(), (x,))"
        for replacement in ("aten.silu.default(x)", lambda x: F.silu(x)):
            program = export("x", body, torch.ones(3))
            (match,) = rewrite(program, SILU, replacement).steps[0].replaced
            self.assertEqual(match.graph, "true_graph_0")
            torch.testing.assert_close(reloaded(program)(torch.ones(3)), F.silu(torch.ones(3)))
        self.assertRegex(reasons(rewrite(program, "clone(x)", lambda x: x))[0], "returned|returns")
        self.assertIn("holds no state", reasons(rewrite(program, "clone(x)", lambda x: x * torch.ones(3)))[0])

    def test_values_under_autocast(self):
        body = "with torch.autocast('cpu', dtype=torch.bfloat16):;  return x @ x.t()"
        program = export("x", body, torch.ones(2, 2))
        self.assertEqual(counts(rewrite(program, "matmul(a, t(b))", lambda a, b: F.linear(a, b).abs())), {"": 1})
        inner = program.graph_module.submod_1.graph
        self.assertEqual([n.meta["val"].dtype for n in inner.nodes if n.op == "call_function"], [torch.bfloat16] * 2)

    def test_constants_are_pytorchs(self):
        program = export("x", "return x.to(torch.float64)", torch.ones(2))
        rewrite(program, "aten.to.dtype(x, kind: _)", "aten._to_copy.default(x, dtype=kind)")
        self.assertEqual(reloaded(program)(torch.ones(2)).dtype, torch.float64)
        module = trace("x", "return x[..., 1:].neg()")
        rewrite(module, "neg(getitem(x, index: _))", lambda x, index: x.neg()[tuple(index)])
        self.assertEqual(module(torch.arange(3)).tolist(), [-1, -2])

    def test_cleanup_keeps_the_signature_and_other_programs_whole(self):
        parts = {"used": torch.ones(2), "idle": nn.Linear(2, 2), "drop": nn.Dropout().eval()}
        body = "self.idle(x); self.used.add_(1); return self.drop(x + self.used)"
        program = export("x", body, torch.ones(2), **parts)
        sibling, module = program.run_decompositions({}), program.module()
        for graph in (program, module):
            rewrite(graph, recipes=["cleanup"])
        self.assertEqual((list(program.state_dict), list(module.state_dict())), (["used"], ["used"]))
        self.assertEqual(reloaded(program)(torch.ones(2)).tolist(), [3, 3])
        sibling.validate()

    def test_preserved_signatures_follow(self):
        model = nn.Sequential(nn.Sigmoid(), nn.Tanh())
        program = torch.export.export(model, (torch.ones(2),), preserve_module_call_signature=("0",))
        self.assertIn("preserved signature", reasons(rewrite(program, "tanh(sigmoid(x))", lambda x: x.sin()))[0])
        rewrite(program, "sigmoid(x)", "aten.cos.default(x)")
        program.validate()
        torch.testing.assert_close(torch.export.unflatten(program)(torch.ones(2)), torch.ones(2).cos().tanh())

    def test_the_edge_dialect_stays(self):
        from executorch.exir import to_edge

        for replacement in ("aten.tanh.default(x)", lambda x: x.tanh()):
            edge = to_edge(export("x", "return x.sigmoid()", torch.ones(2)))
            self.assertEqual(counts(rewrite(edge.exported_program(), "sigmoid(x)", replacement)), {"": 1})
            edge.exported_program().validate()
            self.assertIn("edge._ops.aten.tanh", str(edge.exported_program().graph))

    def test_a_shared_value_that_is_overwritten_is_not_made_again(self):
        for replacement in ("aten.mul.Tensor(aten.sin.default(a), b)", lambda a, b: a.sin() * b):
            program = export("x", "s = x.sin(); s[0].add_(1); return s * x", torch.ones(2))
            report = rewrite(program, "mul(sin(a){shared}, b)", replacement)
            self.assertEqual(reasons(report), ["sin is shared, and it or its input is written afterwards"])

    def test_no_match_is_explained(self):
        report = rewrite(trace("x, y", "return x * y.sigmoid()"), SILU, lambda x: x)
        self.assertIn("x must be one node", report.notes[-1])


def as_file(program):
    with tempfile.TemporaryDirectory() as folder:
        fxpart.save(program, f"{folder}/graph.json")
        return fxpart.load(f"{folder}/graph.json")


class Functions(unittest.TestCase):
    def layers(self, **options):
        model = nn.Sequential(nn.Conv2d(2, 4, 3, **options), nn.BatchNorm2d(4), nn.ReLU(inplace=True)).eval()
        for tensor in model[1].state_dict().values():
            tensor.copy_(torch.rand(tensor.shape) + 0.5)
        return model

    def test_the_example(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(ROOT / "examples" / "fold_batch_norm.py", run_name="__main__")
        self.assertEqual(printed.getvalue(), "20 folded; 122 tensors became 42\n")

    def test_folding_with_a_dynamic_batch(self):
        for options in ({}, {"bias": False, "stride": 2, "groups": 2}):
            model, x = self.layers(**options), torch.randn(5, 2, 6, 6)
            before = copy.deepcopy(model.state_dict())
            program = torch.export.export(model, (x[:2],), dynamic_shapes=[{0: torch.export.Dim("batch")}])
            module = program.module()
            for graph in (program, module):
                self.assertEqual(counts(rewrite(graph, EXAMPLE["PATTERN"], EXAMPLE["fold"])), {"": 1})
                rewrite(graph, recipes=["cleanup"])
            self.assertEqual(list(program.state_dict), ["batch_norm_weight", "batch_norm_bias"])
            for result in (reloaded(program)(x), module(x), program.run_decompositions().module()(x)):
                torch.testing.assert_close(result, model(x))
            torch.testing.assert_close(model.state_dict(), before)

    def test_folding_traced_layers(self):
        def fold(match, x):
            folded = nn.utils.fuse_conv_bn_eval(match.stored("conv"), match.stored("norm"))
            return folded(x)

        model, x = self.layers(), torch.randn(1, 2, 6, 6)
        module = torch.fx.symbolic_trace(model)
        self.assertEqual(counts(rewrite(module, "norm: nn.BatchNorm2d(conv: nn.Conv2d(x))", fold)), {"": 1})
        self.assertEqual([name for name, _ in module.named_children()], ["2"])
        torch.testing.assert_close(module(x), model(x))
        training = torch.fx.symbolic_trace(model.train())
        self.assertIn("may change", reasons(rewrite(training, "norm: nn.BatchNorm2d(conv: nn.Conv2d(x))", fold))[0])

    def test_a_call_with_several_results(self):
        x, body = torch.randn(3, 2), "both = torch.sort(x); return both[1], both[0]"
        for function in (lambda x: x.topk(2, largest=False), lambda x: (-(-x).topk(2)[0], x.argsort())):
            for graph in (trace("x", body), export("x", body, x).module()):
                self.assertEqual(counts(rewrite(graph, "sort(x)", function)), {"": 1})
                torch.testing.assert_close(graph(x), tuple(x.sort())[::-1])

    def test_only_a_fixed_weight_is_stored(self):
        program = export("x, y", "self.n.add_(1); return x * y, x * self.n", *torch.ones(2, 2), n=torch.ones(2))
        for graph in (program, program.run_decompositions()):
            report = rewrite(graph, "mul(a, b)", lambda match, a: a * match.stored("b"), commutative=False)
            self.assertEqual(len(reasons(report)), 2)
        program = export("x", "y = x * self.n; self.n.add_(1); return y", torch.ones(2), n=torch.ones(2))
        for graph in (program, program.module(), program.run_decompositions()):
            report = rewrite(graph, "mul(a, b)", lambda match, a: a * match.stored("b"), commutative=False)
            self.assertIn("the graph may change", reasons(report)[0])

    def test_dynamo_keeps_its_values_and_sizes(self):
        def backend(graph, examples):
            report = rewrite(graph, SILU, lambda x: F.silu(x.flatten()).view(x.shape))
            made = [node for node in graph.graph.nodes if node.name in report.steps[0].replaced[0].new_nodes]
            values.append([node.meta["example_value"] for node in made])
            return graph

        values = []
        compiled = torch.compile(lambda x: (x * x.sigmoid()).sum(0), backend=backend, dynamic=True, fullgraph=True)
        for x in (torch.randn(2, 3), torch.randn(4, 5)):
            torch.testing.assert_close(compiled(x), F.silu(x).sum(0))
        self.assertEqual(len(values), 1)
        self.assertIsInstance(values[0][-1].shape[0], torch.SymInt)

    def test_a_wrong_replacement_is_left_alone(self):
        shapes = [{0: torch.export.Dim("rows")}]
        program = export("x", "return x.sin().view(-1)", torch.ones(2, 3), dynamic_shapes=shapes)
        code = str(program)
        for function, reason in [
            (lambda x: None, "returned None"),
            (lambda x: x.double(), r"gives float64\[s\d+, 3\], where sin is float32"),
            (lambda x: x.view(2, 3).sin(), r"view holds only where .*s\d+ is"),
            (lambda x: x @ torch.ones(5), "matmul fails on the example values"),
            (lambda x: x.t().contiguous().sin().t(), "view breaks"),
            (lambda x: x.sin_().clone(), "only the replacement writes x, and x outlives the graph"),
            (lambda x: x, "sin is returned, and would share storage with x"),
            (lambda x: x + x.nonzero().sum(), "depend on data"),
            (lambda y: y.neg(), "reads sin, which it would replace"),
        ]:
            with self.subTest(reason):
                self.assertRegex(reasons(rewrite(program, "y: sin(x)", function))[0], reason)
                self.assertEqual(str(program), code)

    def test_a_program_stays_functional_and_keeps_its_weights_to_itself(self):
        program = export("x", "return x.sin()", torch.ones(2)).run_decompositions()
        self.assertIn("is functional", reasons(rewrite(program, "sin(x)", lambda x: x.clone().sin_()))[0])
        self.assertIn("with a weight", reasons(rewrite(program, "sin(x)", lambda: torch.ones(2)))[0])

    def test_a_function_that_raises_changes_nothing(self):
        program = export("x", "return x.sin().sin()", torch.ones(2))
        code, divisors = str(program), [0, 1]
        with self.assertRaises(ZeroDivisionError) as caught:
            rewrite(program, "sin(x)", lambda x: x * torch.full((2,), 1 / divisors.pop()))
        self.assertIn("while replacing sin_1", caught.exception.__notes__[0])
        self.assertEqual((str(program), program.state_dict), (code, {}))

    def test_bad_arguments(self):
        module = trace("x", "return x.sin()")
        for arguments, error, message in [
            ((module.graph, "sin(x)", "x"), TypeError, "GraphModule or an ExportedProgram, not Graph"),
            ((module, "sin(x)"), TypeError, "an expression or a function"),
            ((module, "sin(x)", lambda z: z), fxpart.QueryError, "asks for 'z'"),
            ((module, "sin(x)", lambda match: match.stored("z")), fxpart.QueryError, "asks for 'z'"),
            ((module, "sin(x)", lambda x: (x, x)), fxpart.QueryError, "returns 2 values, in place of sin"),
            ((module, "sin(x)", lambda match: match.captures["x"]), fxpart.QueryError, "not one of its own arguments"),
        ]:
            self.assertRaisesRegex(error, message, rewrite, *arguments)


# Each keeps the numbers of its match, and most change what is copied or written.
RULES = [
    ("clone(x)", "x", lambda x: x),
    ("contiguous(x)", "aten.clone.default(x)", lambda x: x.contiguous().clone()),
    ("t(x)", "aten.t_copy.default(x)", lambda x: x.t().clone()),
    ("tanh(x)", "aten.tanh.default(x)", lambda x: x.tanh()),
    ("sigmoid(x)", "aten.sigmoid_.default(x)", lambda x: x.sigmoid_()),
    (SILU, "aten.silu.default(x)", lambda x: F.silu(x)),
    ("sub(sin(a), b)", "aten.sub.Tensor(aten.sin.default(a), b)", lambda a, b: -b + a.sin()),
    ("sin(x); sigmoid(x)", "aten.sin.default(x); aten.sigmoid.default(x)", lambda x: (x.sin(), x.sigmoid())),
    ("mul(sin(a){shared}, b)", "aten.mul.Tensor(aten.sin.default(a), b)", lambda a, b: a.sin() * b),
]


def as_program(model, inputs, use):
    """A form that has the rewrites made on an `ExportedProgram`, whose signature declares the writes."""
    program = torch.export.export(model, tuple(inputs)).run_decompositions({})
    return use(program, inputs)


class RandomPrograms(unittest.TestCase):
    def test_rewriting_keeps_eagers_results(self):
        statements = [*STATEMENTS, "s = {}; {new} = s * s.sigmoid()", "{new} = {}.sin() - {}"]
        for (name, form), seeds in zip([*FORMS.items(), ("program", as_program)], (120, 15, 15, 8), strict=True):
            reports = []
            for seed in range(seeds):
                generator = random.Random(seed)
                model = random_model(generator, statements)

                def change(graph, generator=generator, reports=reports):
                    for pattern, *replacements in generator.sample(RULES, len(RULES)):
                        reports.append(rewrite(graph, pattern, generator.choice(replacements)))
                    rewrite(graph, recipes=["cleanup"])

                with self.subTest(form=name, seed=seed):
                    expected = outcome(FORMS["traced"], model, lambda graph: None)
                    torch.testing.assert_close(outcome(form, model, change), expected)
            self.assertGreater(sum(len(report.steps[0].replaced) for report in reports), seeds)
            self.assertGreater(sum(len(reasons(report)) for report in reports), seeds / 4)
