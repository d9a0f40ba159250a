"""Whatever a model writes, draws or switches, its graph gives eager's results once it is split and fused."""

import copy
import functools
import random
import unittest
from unittest import mock

import fxpart.fx
import torch
from forms import FORMS, fused, module_of, traced
from torch import nn

# Each takes and gives 2 x 2 tensors.
VIEWS = [
    *("{}.T", "{}.mT", "{}.t()", "{}.data", "{}.real", "{}.detach()", "{}.float()", "{}.cpu()", "{}.conj()", "+{}"),
    *("{}[:]", "{}[None][0]", "{}[..., :2]", "{}.ravel().view(2, 2)", "{}.contiguous()", "{}.to(torch.float32)"),
    *("{}.chunk(1)[0]", "{}.split(2, 1)[-1]", "{}.unsqueeze(0).unbind()[0]", "{}.unfold(0, 2, 1)[0]"),
    *("torch.einsum('ij->ji', {})", "torch.atleast_2d({})", "torch.movedim({}, 0, 1)", "{}.type_as(x)"),
    *("F.dropout({}, 0.5, False)", "self.same({})", "self.idle({})", "torch.broadcast_tensors(x, {})[1]"),
    *("torch.ops.aten.alias({})", "torch.ops.aten.sum_to_size.default({}, [2, 2])"),
]
READS = [
    *("{}.sin()", "torch.cos({})", "{} - {}", "{} * 0.5", "self.fc({}).float()", "({} @ {}).float()", "self.norm({})"),
    *("torch.sort({})[0]", "torch.cat([{}, {}])[1:3]", "{}[:, [1, 0]]", "{} + self.total", "torch.cat({}.chunk(2))"),
]
WRITES = [
    *("{}.mul_(0.5)", "{}.tanh_()", "torch.relu_({})", "F.leaky_relu({}, 0.1, True)", "F.elu({}, inplace=True)"),
    *("{}[0].add_(1)", "{}.__setitem__(1, 0.25)", "self.act({})", "torch.neg({}.clone(), out={})", "{}.uniform_()"),
    *("{}.copy_({}.clone())", "self.total.add_({}.mean())", "torch.ops.aten.sin({}.clone(), out={})"),
]
DRAWS = [
    *("torch.rand_like({})", "F.dropout({}, 0.5, True)", "self.drop({})", "torch.bernoulli({}.sigmoid())"),
    *("F.rrelu({}, training=True)", "F.scaled_dot_product_attention({}, x, x, dropout_p=0.5).float()"),
]
BLOCKS = ["torch.no_grad()", "torch.enable_grad()", "torch.autocast('cpu', dtype=torch.bfloat16)"]
VMAP = "torch.vmap(lambda row: row.sin() * 2)({})"


def layers():
    return {
        "fc": nn.Linear(2, 2).requires_grad_(False),
        "norm": nn.BatchNorm1d(2).requires_grad_(False),
        "act": nn.Hardtanh(-0.5, 0.5, inplace=True),
        "drop": nn.Dropout(),
        "idle": nn.Dropout().eval(),
        "same": nn.Identity(),
        "total": torch.zeros(2, 2),
    }


def random_program(generator, has_modes):
    """Every value is returned. Products with the weight `w` show the modes of grad and autocast."""
    values, shown, lines = ["x", "y"], [], []

    def add_statement(indent):
        kind = generator.choice([VIEWS, VIEWS, READS, READS, WRITES, WRITES, DRAWS, [VMAP] if has_modes else READS])
        template = generator.choice(kind)
        text = template.format(*generator.choices(values, k=template.count("{}")))
        if kind is not WRITES:
            values.append(f"v{len(values)}")
            text = f"{values[-1]} = {text}"
        lines.append(indent + text)
        if generator.random() < 0.3:
            shown.append(f"p{len(shown)}")
            lines.append(f"{indent}{shown[-1]} = {generator.choice(values)}.clone() @ w")

    for _ in range(9):
        is_block = has_modes and generator.random() < 0.2
        if is_block:
            lines.append(f"with {generator.choice(BLOCKS)}:")
        for _ in range(1 + is_block):
            add_statement(" " * is_block)
    return "\n".join([*lines, f"return {', '.join(values + shown)}"])


def outcome(form, model, use):
    """All that a run leaves behind: results, inputs, buffers and the generator."""
    model, inputs = copy.deepcopy(model), [torch.tensor([[1.0, -2.0], [-3.0, 4.0]]) / n for n in (2, 3, 4)]
    inputs[-1].requires_grad_()
    ran = []

    def run(graph, flat):
        graph = use(graph)
        ran.append(graph)
        torch.manual_seed(0)
        return graph(*flat)

    results = form(model, inputs, run)
    buffers = dict(model.named_buffers()) | dict(ran[0].named_buffers())
    values = [*results, *inputs, buffers["total"], buffers["norm.running_mean"], torch.rand(1)]
    return [(value.dtype, value.requires_grad, value.tolist()) for value in values]


def eager(model, inputs, use):
    return use(model, inputs)


class TraceBuffers(torch.fx.Tracer):
    proxy_buffer_attributes = True


def traced_with_buffers(model, inputs, use):
    return use(torch.fx.GraphModule(model, TraceBuffers().trace(model)), inputs)


def fused_at_random(graph, seed, is_connected):
    choices = random.Random(seed)
    refused = {node for node in graph.graph.nodes if choices.random() < 0.3}
    return fused(graph, refused.__contains__, skip_horizontal_fusion=is_connected)


class RandomPrograms(unittest.TestCase):
    def check(self, form, count, has_modes, splits=1):
        compared = wrong_without_orderings = 0
        for seed in range(count):
            generator = random.Random(seed)
            source = random_program(generator, has_modes and seed % 4 > 0)
            model = module_of("x, y, w", source, **layers())
            expected = outcome(eager, model, lambda graph: graph)
            try:
                # PyTorch itself captures some programs wrongly, or not at all.
                if outcome(form, model, lambda graph: graph) != expected:
                    continue
            except Exception:
                continue
            compared += 1

            # A mode that a wrong order leaves on would spoil the other tests.
            may_run_wrongly = "vmap" not in source and "with" not in source
            for attempt in range(splits):
                split = functools.partial(fused_at_random, seed=seed + count * attempt, is_connected=seed % 2 == 1)
                self.assertEqual(outcome(form, model, split), expected, source)
                if may_run_wrongly and not wrong_without_orderings:
                    with mock.patch("fxpart._partitioner.apply_schedule"):
                        wrong_without_orderings += outcome(form, model, split) != expected
        print(f"{compared} of {count} random programs compared")
        self.assertGreater(compared, count / 2)
        self.assertGreater(wrong_without_orderings, 0)

    def test_traced(self):
        # A symbolic trace does not record modes.
        self.check(traced_with_buffers, 300, has_modes=False)

    def test_compiled(self):
        self.check(FORMS["dynamo"], 60, has_modes=True)

    def test_exported(self):
        # Export ties most writes to their readers by edges, so few splits depend on an ordering.
        self.check(FORMS["exported"], 60, has_modes=True, splits=4)


def orderings(form, body, **parts):
    found = []

    def use(graph, inputs):
        found.extend((o.kind, o.before.name, o.after.name) for o in fxpart.effects(graph).orderings)
        return graph(*inputs)

    form(module_of("x", body, **parts), [torch.ones(1, 2, 2)], use)
    return found


class Orderings(unittest.TestCase):
    def test_what_draws_nothing_and_writes_nothing_is_free_to_move(self):
        body = """
a, b = self.drop(x), F.dropout(x, 0.0, True)
c, d = F.scaled_dot_product_attention(x, x, x), self.attention(x, x, x)[0]
return a.T + b[0], self.norm(c), self.norm(d), F.rrelu(x), torch.rand_like(x)"""
        for name, form in FORMS.items():
            with self.subTest(name):
                parts = {"drop": nn.Dropout().eval(), "norm": nn.BatchNorm1d(2).eval()}
                self.assertEqual(orderings(form, body, attention=nn.MultiheadAttention(2, 1), **parts), [])

    def test_a_write_to_a_fresh_result_orders_nothing_before_it(self):
        for result in ("self.fc(x)", "x + x", "torch.einsum('bij,bjk->bik', x, x)", "x.max(1)[0]", "F.relu(x)"):
            for name, form in FORMS.items():
                with self.subTest(result, form=name):
                    self.assertEqual(orderings(form, f"return x.sin(), ({result}).relu_()", fc=nn.Linear(2, 2)), [])

    def test_example_values_show_what_a_trace_cannot(self):
        body = "return x.sin(), x.double().relu_()"
        self.assertEqual(orderings(FORMS["dynamo"], body), [])
        self.assertIn(("storage", "sin", "relu_"), orderings(traced, body))

    def test_example_values_do_not_hide_that_idle_dropout_returns_its_input(self):
        found = orderings(FORMS["dynamo"], "return x.sin(), F.dropout(x, 0.5, False).relu_()")
        self.assertIn(("storage", "sin", "relu_"), found)

    def test_a_layer_uses_its_own_state_without_an_edge(self):
        parts = {"norm": nn.BatchNorm1d(2), "fc": nn.Linear(2, 2).requires_grad_(False)}
        self.assertEqual(
            orderings(traced, "return self.norm(x), self.norm(-x)", **parts), [("layer_state", "norm", "norm_1")]
        )
        self.assertEqual(
            orderings(traced_with_buffers, "return self.norm(x), self.norm.running_mean.sin()", **parts),
            [("storage", "norm", "sin")],
        )
        self.assertEqual(
            orderings(traced, "return self.fc(x), self.fc.weight.zero_()", **parts), [("storage", "fc", "zero_")]
        )

    def test_a_nested_graph_that_draws_keeps_its_place(self):
        body = "with torch.no_grad():\n a = torch.rand_like(x)\nreturn a, torch.randn_like(x)"
        self.assertEqual([kind for kind, *_ in orderings(FORMS["exported"], body)], ["random"])

    def test_indexing_is_a_call_and_unpacking_is_not(self):
        body = "return (x * 2)[0], x.T[0], self.fc(x)[0], x.max(1)[0][0], self.lstm(x)[1][0], x.shape[0]"
        graph = torch.fx.symbolic_trace(module_of("x", body, fc=nn.Linear(2, 2), lstm=nn.LSTM(2, 2)))
        asked = []
        fxpart.split(graph, lambda node: asked.append(node.name))
        indexing = [name for name in asked if name.startswith("getitem")]
        self.assertEqual(indexing, ["getitem", "getitem_1", "getitem_2", "getitem_4"])
