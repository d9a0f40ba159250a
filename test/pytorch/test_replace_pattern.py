"""`SubgraphMatcher` and `replace_pattern` answer as PyTorch's do, except where those give up or go wrong."""

import copy
import inspect
import io
import random
import unittest
import warnings

import fxpart.fx
import torch
import zoo
from forms import FORMS, module_of
from fxpart.fx import SubgraphMatcher, replace_pattern, replace_pattern_with_filters
from torch import nn
from torch.fx import Graph, Node, subgraph_rewriter, symbolic_trace
from torch.fx.passes.utils import matcher_utils
from torch.fx.passes.utils.fuser_utils import validate_partition

aten = torch.ops.aten


def trace(parameters, body, **parts):
    return symbolic_trace(module_of(parameters, body.replace("; ", "\n"), **parts))


def export(parameters, body, *inputs, dynamic_shapes=None, **parts):
    model = module_of(parameters, body.replace("; ", "\n"), **parts)
    return torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes)


class Matching(unittest.TestCase):
    def test_the_signatures_are_pytorchs(self):
        def parameters(function):
            return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

        for ours, theirs in [
            (SubgraphMatcher, matcher_utils.SubgraphMatcher),
            (SubgraphMatcher.match, matcher_utils.SubgraphMatcher.match),
            (replace_pattern, subgraph_rewriter.replace_pattern),
            (replace_pattern_with_filters, subgraph_rewriter.replace_pattern_with_filters),
        ]:
            self.assertEqual(parameters(ours), parameters(theirs))

    def test_random_patterns_match_as_in_pytorch(self):
        calls = ["{}.neg()", "{}.neg()", "{} + {}", "{} + 1", "{} + 1.0", "torch.cat([{}, {}])", "{}.sum(dim=0)"]
        calls += ["torch.ops.aten.add.Tensor({}, {})", "torch.ops.aten.add.Tensor({}, {}, alpha=1)", "{} + self.w"]

        def graph(generator, size):
            values, lines = ["a", "b"], []
            for index in range(size):
                call = generator.choice(calls)
                lines.append(f"v{index} = " + call.format(*generator.choices(values[-4:], k=call.count("{}"))))
                values.append(f"v{index}")
            results = dict.fromkeys([values[-1], generator.choice(values[2:])])
            module = trace("a, b", "; ".join([*lines, f"return {', '.join(results)}"]), w=torch.ones(1))
            if size < 4:
                for node in reversed(module.graph.nodes):
                    if node.op != "output" and not node.users:
                        module.graph.erase_node(node)
            return module.graph

        count = 0
        for seed in range(400):
            generator = random.Random(seed)
            pattern, target = graph(generator, 1 + seed % 3), graph(generator, 25)
            names = ("match_output", "match_placeholder", "remove_overlapping_matches", "ignore_literals")
            options = {name: generator.random() < odds for name, odds in zip(names, (0.1, 0.1, 0.5, 0.3), strict=True)}
            # With it, PyTorch lets any node of the pattern match a constant, so that `a + a` finds `x + 1`.
            has_two_nodes = any(isinstance(node.args[-1], Node) for node in pattern.nodes if node.args[1:])
            options["ignore_literals"] &= not has_two_nodes and not options["match_output"]
            try:
                expected = matcher_utils.SubgraphMatcher(pattern, **options).match(target)
            except KeyError:  # The graph has no call like one of the pattern's outputs.
                expected = []
            # Where matches may overlap, PyTorch also gives those that a path leaves and returns to.
            expected = [m for m in expected if validate_partition([n for p, n in m.nodes_map.items() if p.args])]
            self.assertEqual(SubgraphMatcher(pattern, **options).match(target), expected, f"seed {seed}")
            count += len(expected)
        self.assertGreater(count, 300)

    def test_a_name_stands_in_for_the_anchor(self):
        pattern, target = trace("a", "return a.sin().neg()").graph, trace("x", "return x.sin().cos()").graph
        self.assertEqual(SubgraphMatcher(pattern).match(target), [])
        self.assertEqual(zoo.names(SubgraphMatcher(pattern).match(target, "co")[0].returning_nodes), ["cos"])

    def test_the_order_of_a_write_is_part_of_a_pattern(self):
        before, after = "s = x.sin(); y = x.add_(1); return s * y", "y = x.add_(1); s = x.sin(); return s * y"
        matcher = SubgraphMatcher(trace("x", before).graph)
        self.assertEqual([len(matcher.match(trace("x", body).graph)) for body in (before, after)], [1, 0])

    def test_checks_on_sizes_hide_no_match(self):
        body = "n = x.sum().item(); torch._check(n > 0); return x * n"
        checked = export("x", body, torch.ones(2, dtype=torch.int64))
        plain = export("x", "return x * x.sum().item()", torch.ones(2, dtype=torch.int64))
        self.assertIn("_assert_scalar", str(checked.graph))
        self.assertEqual([len(SubgraphMatcher(a).match(b)) for a, b in ((plain, checked), (checked, plain))], [1, 1])
        with self.assertWarnsRegex(fxpart.GraphWarning, "checks an inner value, and would be lost"):
            self.assertEqual(replace_pattern(checked, plain, lambda x: x * x.sum()), [])

    def test_a_programs_weights_match_weights_only(self):
        matcher = SubgraphMatcher(torch.export.export(nn.Linear(2, 2), (torch.ones(2),)))
        target = export("x", "return F.linear(self.fc(x), x, x[0])", torch.ones(3, 3), fc=nn.Linear(3, 3))
        for graph in (target, target.module()):
            self.assertEqual([zoo.names(match.returning_nodes) for match in matcher.match(graph)], [["linear"]])

    def test_bad_patterns(self):
        branches = export("x", "return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))", torch.ones(2))
        for pattern, message in [
            (Graph(), "is empty"),
            (trace("x", "return x"), "makes no call"),
            (trace("x", "x.sin(); return x.neg()"), "nothing reads sin"),
            (branches, "runs a nested graph"),
        ]:
            self.assertRaisesRegex(fxpart.QueryError, message, SubgraphMatcher, pattern)
        self.assertRaisesRegex(TypeError, "pattern must be .* not str", SubgraphMatcher, "relu(x)")


class Replacing(unittest.TestCase):
    def left_alone(self, graph, pattern, replacement, reason):
        code = str(graph.graph)
        with self.assertWarnsRegex(fxpart.GraphWarning, reason):
            self.assertEqual(replace_pattern(graph, pattern, replacement), [])
        self.assertEqual(str(graph.graph), code)

    def test_the_norms_of_a_llama(self):
        model, inputs = zoo.model("llama")
        model, examples = copy.deepcopy(model).bfloat16(), (torch.ones(1, 4, 16).bfloat16(), torch.ones(16).bfloat16())
        norm = "y = x.to(torch.float32); y = y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 1e-6)"
        pattern, program = (
            export("x, w", f"{norm}; return w * y.to(x.dtype)", *examples),
            torch.export.export(model, inputs),
        )
        self.assertEqual(matcher_utils.SubgraphMatcher(pattern.graph).match(program.graph), [])
        self.assertEqual(len(SubgraphMatcher(pattern.graph).match(program.graph)), 3)
        done = replace_pattern_with_filters(program, pattern, lambda x, w: torch.rms_norm(x, [16], w, 1e-6))
        self.assertEqual(len(done), 3)
        for (node,) in (one.replacements for one in done):
            self.assertEqual((node.target, node.meta["val"].shape), (aten.rms_norm.default, (1, 4, 16)))
            self.assertIn("LlamaRMSNorm", list(node.meta["nn_module_stack"].values())[-1][1])
            self.assertIn("modeling_llama.py", node.meta["stack_trace"])
        program.validate()
        results = (run(*inputs).last_hidden_state for run in (program.module(), model))
        torch.testing.assert_close(*results, atol=0.05, rtol=0.05)

    def test_writes(self):
        for body, pattern, replacement, reason in [
            ("s = x.sin(); x.add_(1); return s * x", lambda a: a.sin() * a, lambda a: a * a.sin(), "add_ writes"),
            ("y = x.clone(); y.add_(1); return x, y", lambda a: a.clone(), lambda a: a, "x outlives the graph"),
            ("y = x.t(); y.add_(1); return x", lambda a: a.t(), lambda a: a.t().clone(), "share the storage of x"),
            ("y = -x; z = y.relu_(); return y + z", lambda a: a.relu_(), lambda a: a.relu(), "add reads it later"),
            ("y = -x; z = y.relu(); return y + z", lambda a: a.relu(), lambda a: a.relu_(), "only the replacement"),
            ("y = x + 0; z = x * 1; return y.neg_(), z", lambda a: (a + 0, a * 1), lambda a: [+a.abs()] * 2, "another"),
        ]:
            with self.subTest(body):
                self.left_alone(trace("x", body), pattern, replacement, reason)

    def test_a_write_that_nothing_else_sees_may_come_or_go(self):
        module = trace("x", "return (-x).relu_().sin()")
        self.assertEqual(len(replace_pattern(module, lambda a: a.relu_(), lambda a: a.relu())), 1)
        self.assertEqual(len(replace_pattern(module, lambda a: a.sin(), lambda a: a.sin_())), 1)

    def test_a_buffer_that_the_signature_updates_is_written(self):
        body = "old = self.total.clone(); self.total.add_(x); return old"
        program = export("x", body, torch.ones(2), total=torch.zeros(2)).run_decompositions()
        self.left_alone(program, lambda a: aten.clone.default(a), lambda a: a, "the program updates it")

    def test_values_follow_a_change_of_shape(self):
        module = export("x", "return torch.cat([x, x]).sin()", torch.ones(3)).module()
        replace_pattern(module, lambda a: aten.cat.default([a, a]), lambda a: torch.stack([a, a]))
        self.assertEqual(module.graph.output_node().all_input_nodes[0].meta["val"].shape, (2, 3))
        module = export("x", "return x.sin().view(-1)", torch.ones(2, 3)).module()
        self.left_alone(module, lambda a: aten.sin.default(a), lambda a: a.t().contiguous().sin().t(), "view breaks")

    def test_a_replacement_brings_its_weights(self):
        x, replacement = torch.randn(2, 3), nn.Sequential(nn.Linear(3, 3))
        program = export("x", "return x.sin().sin() + self.b", x, b=torch.ones(3))
        module = program.module()
        for graph in (module, program):
            self.assertEqual(len(replace_pattern(graph, lambda a: aten.sin.default(a), replacement)), 2)
            self.assertEqual(len(list(graph.parameters())), 2)
        torch.export.save(program, file := io.BytesIO())
        for result in (module(x), torch.export.load(file).module()(x)):
            torch.testing.assert_close(result, replacement(replacement(x)) + 1)

    def test_a_replacements_annotations_are_kept(self):
        replacement = export("x", "return x.cos()", torch.ones(5)).module()
        replacement.graph.output_node().all_input_nodes[0].meta["mark"] = 1
        module = export("x", "return x.sin()", torch.ones(2)).module()
        ((node,),) = (r.replacements for r in replace_pattern_with_filters(module, module, replacement))
        self.assertEqual((node.meta["mark"], node.meta["val"].shape), (1, (2,)))

    def test_unnamed_constants_do_not_collide(self):
        module = symbolic_trace(lambda x: x.neg() + torch.tensor(1.0))
        replace_pattern(module, lambda a: a.neg(), lambda a: a * torch.tensor(-3.0))
        self.assertEqual(module(torch.tensor(2.0)), -5)

    def test_an_operator_that_fake_tensors_cannot_run(self):
        @torch.library.custom_op("fxpart_test::opaque", mutates_args=())
        def opaque(x: torch.Tensor) -> torch.Tensor:
            return x.sin()

        program = export("x", "return x.sin()", torch.ones(2))
        arguments = (lambda a: aten.sin.default(a), lambda a: torch.ops.fxpart_test.opaque.default(a))
        self.left_alone(program, *arguments, "opaque.default fails on the example values")
        with self.assertWarnsRegex(fxpart.GraphWarning, "no example value"):
            (done,) = replace_pattern_with_filters(program.module(), *arguments)
        self.assertEqual(done.replacements[0].meta["val"].shape, (2,))

    def test_a_failure_leaves_the_graph_as_it_was(self):
        module = trace("x", "return x.neg().neg()")
        code, answers = module.code, [trace("a", "return a.sin()").graph, trace("a, b", "return a + b").graph]
        with self.assertRaisesRegex(fxpart.QueryError, "takes 1 inputs, and the replacement 2"):
            replace_pattern_with_filters(module, lambda a: a.neg(), replacement_callback=lambda *_: answers.pop(0))
        with self.assertRaisesRegex(fxpart.QueryError, "returns 1 values, and the replacement 2"):
            replace_pattern(module, lambda a: a.neg(), lambda a: (a, a.sin()))
        self.assertRaisesRegex(TypeError, "give a replacement", replace_pattern_with_filters, module, lambda a: -a)
        module.recompile()
        self.assertEqual(module.code, code)

    def test_results_name_nodes_that_are_in_the_graph(self):
        module = trace("x", "return x.neg().neg()")
        first, second = replace_pattern_with_filters(module, lambda a: a.neg(), lambda a: a.sin().cos())
        self.assertEqual(zoo.names(first.replacements + second.replacements), ["sin", "cos", "sin_1", "cos_1"])
        self.assertEqual(zoo.names(second.nodes_map.values()), ["neg_1", "cos"])


STATEMENTS = [
    *("{new} = {}.sin()", "{new} = {} * {}", "{new} = {} - {}", "{new} = {}.clone()", "{new} = {}.clone()"),
    *("{new} = {}.t()", "{new} = {}[:]", "{new} = {}.contiguous()", "{new} = {}.chunk(1)[0]", "{new} = {}.float()"),
    *(
        "{new} = {}.tanh_()",
        "{}.mul_(0.5)",
        "{}[0].add_(1)",
        "{new} = torch.rand_like({}, memory_format=torch.contiguous_format)",
        "{new} = {} + self.total",
    ),
    *("self.total.add_({}.mean())", "{new} = torch.sort({})[0]", "{new} = {}.sigmoid()"),
]


def random_model(generator, statements=STATEMENTS):
    values, lines = ["x", "y"], []
    for index in range(12):
        statement = generator.choice(statements)
        lines.append(statement.format(*generator.choices(values[-4:], k=statement.count("{}")), new=f"v{index}"))
        values += [f"v{index}"] if "{new}" in statement else []
    lines.append(f"return {', '.join(dict.fromkeys([values[-1], *generator.choices(values[2:], k=2)]))},")
    return module_of("x, y", "\n".join(lines), total=torch.zeros(2, 2))


def outcome(form, model, change):
    """The results and the inputs after a run of the graph, once `change` has had it."""
    inputs = [torch.tensor([[1.0, -2.0], [-3.0, 4.0]]) / n for n in (2, 3)]

    def run(graph, flat):
        with warnings.catch_warnings(action="ignore"):
            change(graph)
        graph.graph.lint()
        if isinstance(graph, torch.export.ExportedProgram):
            graph.validate()
            graph = graph.module()
        torch.manual_seed(0)
        return graph(*flat)

    return form(copy.deepcopy(model), inputs, run), inputs


def piece_of(graph, generator):
    """Some neighbouring calls as a pattern, and a replacement that computes the same with other copies and writes."""
    calls = [node for node in graph.nodes if node.op in ("call_function", "call_method")]
    calls = [node for node in calls if node.users and "assert" not in node.name]
    chosen = {generator.choice(calls)}
    for _ in range(generator.randrange(3)):
        near = [n for n in calls if any({*n.all_input_nodes, n} & {*m.all_input_nodes, m} for m in chosen)]
        chosen.add(generator.choice(near))
    pieces = []
    for is_replacement in (False, True):
        piece, copies = Graph(), {}
        for node in (node for node in calls if node in chosen):
            for source in node.all_input_nodes:
                if source not in copies:
                    with piece.inserting_before():
                        copies[source] = piece.placeholder(f"in_{len(copies)}")
            name, first = node.name.rstrip("0123456789").removesuffix("_"), copies[node.all_input_nodes[0]]
            # Within a piece, another write could make these differ. Alone, only the rest of the graph can.
            if not is_replacement or len(chosen) > 1:
                copies[node] = piece.node_copy(node, copies.__getitem__)
            elif name in ("clone", "contiguous"):
                copies[node] = first
            elif name in ("sin", "sigmoid", "tanh"):
                copies[node] = piece.call_method("tanh" if name == "tanh" else f"{name}_", (first,))
            elif name == "t":
                copies[node] = piece.call_method("clone", (piece.call_method("t", (first,)),))
            else:
                copies[node] = piece.node_copy(node, copies.__getitem__)
        piece.output([copies[node] for node in calls if node in chosen and not chosen >= node.users.keys()])
        pieces.append(piece)
    return pieces


class RandomPrograms(unittest.TestCase):
    def test_replacing_pieces_keeps_eagers_results(self):
        for (name, form), seeds in zip(FORMS.items(), (200, 12, 12), strict=True):
            replaced = []
            for seed in range(seeds):
                generator = random.Random(seed)
                model = random_model(generator)

                def change(graph, generator=generator, replaced=replaced):
                    for _ in range(6):
                        replaced += replace_pattern(graph, *piece_of(graph.graph, generator))

                with self.subTest(form=name, seed=seed):
                    expected = outcome(FORMS["traced"], model, lambda graph: None)
                    torch.testing.assert_close(outcome(form, model, change), expected)
            self.assertGreater(len(replaced), 3 * seeds)
