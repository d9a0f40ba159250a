"""Rewritten programs are written out, loaded by PyTorch, and held against eager runs."""

import collections
import copy
import itertools
import random
import tempfile
import unittest
import warnings
from pathlib import Path

import fxpart
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

# Each gives the same numbers as what it replaces. Many differ in strides, in writes or in what they alias.
IDENTITIES = [
    ("aten.mul(x, aten.sigmoid(x))", "aten.silu.default(x)"),
    ("aten.mul(aten.sigmoid(a), b)", "aten.div.Tensor(b, aten.reciprocal.default(aten.sigmoid.default(a)))"),
    ("aten.neg(aten.neg(x))", "x"),
    ("aten.clone(x, memory_format=None)", "x"),
    ("aten.contiguous(x)", "x"),
    ("aten.relu_(x)", "aten.relu.default(x)"),
    ("aten.relu(x)", "aten.relu_.default(x)"),
    ("aten.add_(a, b)", "aten.add.Tensor(b, a)"),
    ("aten.add(a, b)", "aten.sub.Tensor(b, aten.neg.default(a))"),
    ("aten.add(aten.sin(a), aten.cos(b){shared})", "aten.add.Tensor(aten.cos.default(b), aten.sin.default(a))"),
    ("aten.t(x)", "aten.t_copy.default(x)"),
    ("aten.t(aten.t(x))", "x"),
    ("aten.view(x, sizes: _)", "aten.view_copy.default(x, sizes)"),
    (
        "aten.matmul|aten.mm(a, b)",
        "aten.t.default(aten.mm.default(aten.t.default(b){like=b}, aten.t.default(a){like=a}){like=a})",
    ),
    ("aten.sin(x); aten.cos(x)", "aten.sin.default(x); aten.cos.default(x)"),
    ("aten.add(aten.rand_like(a), b)", "aten.add.Tensor(b, aten.rand_like.default(a){like=a})"),
    ("aten.sort(x)", "aten.topk.default(x, 4, -1, False)"),
]
STEPS = [
    lambda a, b: a * a.sigmoid(),
    lambda a, b: a.sigmoid() * b,
    lambda a, b: a.sigmoid(),
    lambda a, b: a * b,
    lambda a, b: a.neg().neg(),
    lambda a, b: a.clone(),
    lambda a, b: a.contiguous(),
    lambda a, b: a.relu(),
    lambda a, b: a.relu_(),
    lambda a, b: a.add_(b.sin()),
    lambda a, b: a + b,
    lambda a, b: a.sin() + b.cos(),
    lambda a, b: a.cos(),
    lambda a, b: a.t(),
    lambda a, b: a.t(),
    lambda a, b: a.view(16).view(4, 4) if a.is_contiguous() else a.t().view(16).view(4, 4),
    lambda a, b: (a @ b).tanh(),
    lambda a, b: a @ b.t().sigmoid(),
    lambda a, b: torch.rand_like(a.contiguous()) + b,
    lambda a, b: a.sort().values,
    lambda a, b: F.dropout(a, 0.5, False),
    lambda a, b: a * (a.pow(2).mean(-1, keepdim=True) + 0.1).rsqrt(),
]


class Net(nn.Module):
    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            self.register_buffer(name, part) if type(part) is torch.Tensor else setattr(self, name, part)

    def forward(self, *inputs):
        return self.body(self, *inputs)


def random_net(seed):
    def body(net, x):
        choices = random.Random(seed)
        values = [x, net.total, x.cos()]
        for _ in range(24):
            values.append(choices.choice(STEPS)(choices.choice(values[-3:]), choices.choice(values)))
        return values[-1], *choices.sample(values[3:], 3)

    return Net(body, total=torch.randn(4, 4))


def decoder(kind, dtype=torch.float32, **options):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=32, use_cache=False, pad_token_id=0, **sizes, **options)
    model = transformers.AutoModel.from_config(config).to(dtype)
    with torch.no_grad():  # Gains of one and biases of zero would hide a mix-up.
        for vector in (p for p in model.parameters() if p.dim() == 1):
            vector.add_(0.2 * torch.randn_like(vector))
    return Net(lambda net, x: net.model(x).last_hidden_state, model=model).eval()


def operators(program):
    graphs = [m.graph for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)]
    return collections.Counter(str(n.target).split(".")[1] for g in graphs for n in g.nodes if "aten." in str(n.target))


class RewriteTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings(action="ignore"))
        torch.manual_seed(0)

    def saved(self, exported):
        torch.export.save(exported, self.folder / "before.pt2")
        return fxpart.load_program(self.folder / "before.pt2")

    def written(self, program, graph):
        (self.folder / "after.pt2").unlink(missing_ok=True)
        program.with_graph(graph).save(self.folder / "after.pt2")
        return torch.export.load(self.folder / "after.pt2")

    def cooked(self, net, *inputs, recipes=("fuse", "cleanup"), core=False, dynamic=None, tolerance=1e-5):
        """The operators after the recipes, which must not have changed the results."""
        exported = torch.export.export(net, inputs, dynamic_shapes=dynamic and {"inputs": dynamic})
        program = self.saved(exported.run_decompositions() if core else exported)
        after = self.written(program, fxpart.rewrite(program.graph, recipes=recipes).graph)
        if dynamic:
            inputs = tuple(torch.cat([x, x], 1) for x in inputs)
        torch.testing.assert_close(
            after.module()(*inputs), net(*inputs), atol=tolerance, rtol=tolerance, equal_nan=True
        )
        return operators(after)


class RandomPrograms(RewriteTest):
    def observed(self, module):
        """The results of two calls, the input after each, and which of these share storage."""
        torch.manual_seed(1)
        inputs = torch.randn(4, 4), torch.randn(4, 4)
        with torch.no_grad():
            runs = [(x, *module(x)) for x in inputs]
        tensors = tree_leaves(runs)
        storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
        return tensors, {(i, j) for (i, a), (j, b) in itertools.combinations(enumerate(storages), 2) if a == b}

    def test_random_rewrites_keep_results_and_writes_and_add_no_alias(self):
        counts = collections.Counter()
        for seed in range(30):
            net, choices = random_net(seed), random.Random(seed)
            exported = torch.export.export(copy.deepcopy(net), (torch.randn(4, 4),))
            is_core = seed % 6 == 5
            program = self.saved(exported.run_decompositions() if is_core else exported)
            expected, aliases = self.observed(
                torch.export.load(self.folder / "before.pt2").module() if is_core else net
            )
            for turn in range(2):
                steps = [{"name": old, "replace": old, "with": new} for old, new in choices.sample(IDENTITIES, 10)]
                result = fxpart.rewrite(program.graph, recipes=choices.sample([{"steps": steps}, "fuse", "cleanup"], 3))
                for step in result.steps:
                    counts.update(replaced=len(step.replaced), skipped=len(step.skipped))
                with self.subTest(seed=seed, turn=turn):
                    got, new_aliases = self.observed(self.written(program, result.graph).module())
                    torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4, msg=lambda text: text + str(result))  # noqa: B023
                    self.assertLessEqual(new_aliases, aliases)
        self.assertGreater(counts["replaced"], 300)
        self.assertGreater(counts["skipped"], 100)

    def test_inferred_values_are_pytorchs(self):
        dtypes = [torch.bool, torch.uint8, torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float64]
        shapes = [(), (3,), (2, 1)]
        inputs = tuple(torch.ones(shape, dtype=dtype) for dtype in dtypes for shape in shapes)
        net = Net(lambda _, *xs: [torch.logical_xor(a, b).sum() for a, b in itertools.product(xs, xs[::2])])
        graph = self.saved(torch.export.export(net, inputs)).graph
        given = dict(zip((node.name for node in graph), inputs, strict=False))
        for inner, compute in {
            "aten.mul.Tensor(a, b)": torch.mul,
            "aten.div.Tensor(a, b)": torch.div,
            "aten.ge.Tensor(a, b)": torch.ge,
            "aten.add.Tensor(aten.mul.Scalar(a, 2), aten.mul.Tensor(b, True))": lambda a, b: a * 2 + b * True,
            "aten.maximum.default(aten.mul.Tensor(a, 0.5), b)": lambda a, b: torch.maximum(a * 0.5, b),
            "aten.where.self(aten.eq.Scalar(a, 0), b, aten.exp.default(a))": lambda a, b: torch.where(
                a == 0, b, a.exp()
            ),
        }.items():
            result = fxpart.rewrite(
                graph, "aten.sum(aten.logical_xor(a, b))", f"aten.count_nonzero.default({inner})", commutative=False
            )
            self.assertEqual(len(result.steps[0].replaced), len(inputs) * len(inputs[::2]))
            for match in result.steps[0].replaced:
                want = compute(*(given[node.name] for node in graph[match.nodes[0]].args))
                value = result.graph[match.new_nodes[-2]].value
                self.assertEqual((f"torch.{value.dtype}", value.shape), (str(want.dtype), want.shape), (inner, match))


class Fuse(RewriteTest):
    def test_decoders(self):
        tokens, length = torch.randint(32, (2, 5)), ({1: Dim("n", max=32)},)
        heads = {"num_key_value_heads": 1, "head_dim": 8}
        for kind, options, norms in (
            ("llama", {"core": True, "dynamic": length}, 3),
            ("qwen3", {}, 5),
            ("gemma3_text", {"core": True}, 7),
        ):
            with self.subTest(kind):
                found = self.cooked(decoder(kind, **heads), tokens, **options)
                self.assertEqual(
                    (found["rms_norm"], found["linear"], found["scaled_dot_product_attention"]), (norms, 7, 1)
                )
                self.assertFalse(found.keys() & {"rsqrt", "sigmoid", "mm", "addmm", "_softmax"})

    def test_half_precision_loses_its_casts(self):
        def body(net, x):
            wide = x.float()
            return F.silu(net.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype))

        for dtype, core in ((torch.float16, False), (torch.bfloat16, True)):
            net = Net(body, weight=torch.randn(8).to(dtype))
            found = self.cooked(net, 300 * torch.randn(2, 3, 8).to(dtype), core=core, tolerance=2e-2)
            self.assertEqual(found.keys() - {"_assert_tensor_metadata"}, {"rms_norm", "silu"})

    def test_what_only_looks_like_a_norm(self):
        def normed(x, axis=-1, power=2):
            return x * torch.rsqrt(x.pow(power).mean(axis, keepdim=True) + 0.1)

        def body(net, x):
            rounded = net.weight * normed(x).to(torch.float16).float()
            others = normed(x, 0), normed(x, power=4), normed(300 * x.half())
            return rounded, net.scale * normed(x), net.weight.double() * normed(x), *others

        found = self.cooked(Net(body, weight=torch.randn(4), scale=torch.randn(1)), torch.randn(4, 4))
        self.assertEqual((found["rms_norm"], found["rsqrt"]), (3, 3))

    def test_a_view_that_needs_the_old_strides(self):
        def body(_, x):
            turned = x.transpose(0, 1)
            return (turned * torch.rsqrt(turned.pow(2).mean(-1, keepdim=True) + 0.1)).transpose(0, 1).view(-1)

        self.assertEqual(self.cooked(Net(body), torch.randn(2, 3, 4))["rms_norm"], 0)

    def test_attention_only_where_it_is_the_same_function(self):
        def body(_, q, k, mask):
            plain = (q @ k.transpose(-2, -1) / 3).softmax(-1) @ k
            scaled = F.dropout((q @ k.mT * 0.7).softmax(3), 0.5, False) @ k
            masked = (q @ k.mT * 0.7 + mask).softmax(-1) @ k
            return plain, scaled, masked, F.scaled_dot_product_attention(q, k, k, mask)

        mask = torch.zeros(3, 5)
        mask[1] = -torch.inf
        inputs = torch.randn(2, 2, 3, 4), torch.randn(2, 2, 5, 4), mask
        self.assertEqual(self.cooked(Net(body), *inputs)["scaled_dot_product_attention"], 3)
        self.assertEqual(self.cooked(Net(body), *inputs, core=True)["scaled_dot_product_attention"], 3)

    def test_nested_graphs_and_autocast(self):
        def body(net, x):
            with torch.autocast("cpu"):
                low = x @ net.weight.t() + net.bias
            return low, torch.cond(x.sum() > 0, lambda x: x * x.sigmoid(), lambda x: x / (1 + (-x).exp()), (x,))

        found = self.cooked(Net(body, weight=torch.randn(4, 4), bias=torch.randn(4)), torch.randn(3, 4))
        self.assertEqual((found["silu"], found["linear"]), (2, 0))

    def test_a_fused_call_may_be_a_buffers_new_value(self):
        def body(net, x):
            net.total.copy_(F.silu(net.total + x))
            return x + 1

        net, x = Net(body, total=torch.randn(4)), torch.randn(4)
        program = self.saved(torch.export.export(copy.deepcopy(net), (x,)).run_decompositions())
        graph = fxpart.rewrite(program.graph, recipes=["fuse"]).graph
        after = self.written(program, fxpart.rewrite(graph, "aten.copy(_, x)", "x").graph)
        self.assertEqual(after.graph_signature.buffers_to_mutate, {"silu": "total"})
        (module := after.module())(x), net(x)
        torch.testing.assert_close(module.total, net.total)


class Cleanup(RewriteTest):
    def test_unread_weights_and_dropout_go(self):
        def body(net, x):
            net.spare(x)
            return net.drop(net.used(x)).relu_()

        net = Net(body, spare=nn.Linear(4, 4), used=nn.Linear(4, 4), drop=nn.Dropout(inplace=True)).eval()
        net.used.weight = net.spare.weight
        self.assertEqual(self.cooked(net, torch.randn(3, 4), recipes=["cleanup"]), {"linear": 1, "relu_": 1})
        self.assertEqual(set(torch.export.load(self.folder / "after.pt2").state_dict), {"used.weight", "used.bias"})
