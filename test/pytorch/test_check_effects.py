"""`check_effects` reports what `effects` cannot know, and nothing else."""

import unittest

import fxpart.fx
import torch
from forms import FORMS, module_of
from fxpart.fx import check_effects
from torch import nn
from zoo import exported, model

library = torch.library.Library("fxpart_lies", "DEF")
for schema, kernel, tags in (
    ("writes(Tensor x) -> Tensor", lambda x: x.data.add_(1).clone(), ()),
    ("aliases(Tensor x) -> Tensor", lambda x: x.data, ()),
    ("draws(Tensor x) -> Tensor", torch.rand_like, ()),
    ("honest(Tensor(a!) x) -> Tensor", lambda x: x.uniform_().clone(), (torch.Tag.nondeterministic_seeded,)),
):
    name = library.define(schema, tags=tags)
    library.impl(name, kernel, "CPU")
    library.impl(name, torch.empty_like, "Meta")


class Leaf(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        torch.set_grad_enabled(False)
        return x.neg_()


class KeepLeaves(torch.fx.Tracer):
    def is_leaf_module(self, module, name):
        return True


class CheckEffects(unittest.TestCase):
    def test_a_custom_operator_whose_schema_lies(self):
        for operator, expected in (
            ("writes", [("write", "y")]),
            ("aliases", [("alias", "y")]),
            ("draws", [("random", None)]),
            ("honest", []),
        ):
            for name, form in FORMS.items():
                with self.subTest(operator, form=name):
                    found = []

                    def use(graph, inputs, found=found):
                        found += check_effects(graph, *inputs)
                        return graph(*inputs)

                    body = f"y = x.sin()\nreturn torch.ops.fxpart_lies.{operator}(y)"
                    form(module_of("x", body), [torch.ones(2)], use)
                    self.assertEqual([(item.kind, item.input and "y") for item in found], expected)
                    self.assertTrue(all(operator in str(item.node.target) for item in found))

    def test_a_leaf_module_of_the_users(self):
        self.addCleanup(torch.set_grad_enabled, True)
        module = module_of("x", "return self.leaf(x)", leaf=Leaf())
        graph = torch.fx.GraphModule(module, KeepLeaves().trace(module))
        self.assertEqual(fxpart.effects(graph).unknown_operators, [f"{__name__}.Leaf"])
        self.assertEqual(
            [str(item) for item in check_effects(graph, torch.ones(2))],
            ["leaf writes x", "leaf switches a mode", "leaf changes the parameters or buffers of its layer"],
        )

    def test_inputs_that_share_storage(self):
        graph, x = torch.fx.symbolic_trace(lambda x, y, z=1: x.add_(z) * y), torch.ones(2)
        self.assertEqual([str(item) for item in check_effects(graph, x, y=x[:])], ["y shares storage with x"])
        self.assertEqual(check_effects(graph, x, x.clone()), [])

    def test_real_models_hold_no_surprise(self):
        for name in ("resnet18", "llama", "branching", "spellings"):
            with self.subTest(name):
                self.assertEqual(check_effects(exported(name), *model(name)[1]), [])
                self.assertEqual(check_effects(exported(name).module(), *model(name)[1]), [])
        self.assertEqual(check_effects(torch.fx.symbolic_trace(model("resnet18")[0]), *model("resnet18")[1]), [])

    def test_transforms_in_a_dynamo_graph(self):
        found = []

        def backend(graph, examples):
            found.append(check_effects(graph, *examples))
            return graph

        def function(x):
            with torch.inference_mode():
                y = x.cos()
            return y, torch.vmap(torch.func.grad(lambda row: row.sin().sum()))(x), torch.func.jvp(torch.sin, (x,), (x,))

        torch.compile(function, backend=backend, fullgraph=True, dynamic=True)(torch.ones(3, 2))
        self.assertEqual(found, [[]])

    def test_only_what_can_run_is_taken(self):
        self.assertRaisesRegex(TypeError, "not Graph", check_effects, torch.fx.Graph())
