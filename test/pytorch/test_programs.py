"""Programs, pieces and plans that fxpart wrote give eager's results in PyTorch."""

import copy
import dataclasses
import json
import random
import warnings
import zipfile

import fxpart
import torch
from command import FIXTURES, CommandTest
from forms import module_of
from test_orderings import layers, random_program
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_map_only


@torch.library.custom_op("plans::bump", mutates_args=["total"])
def bump(total: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    total.add_(x.sum())
    return x * 2


bump.register_fake(lambda total, x: torch.empty_like(x))


def cloned(value):
    return tree_map_only(torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), value)


def rows(count):
    return torch.randn(count, 4)


def calls_of(program):
    return [node for node in program.graph.nodes if node.subgraph == "" and node.op == "call_function"]


def one_step_each(program):
    """The finest plan, in which every value crosses a boundary."""
    return [[node] for node in calls_of(program) if node.target != "operator.getitem"]


class ProgramTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore", category=FutureWarning))

    def saved(self, exported, name="model.pt2", **options):
        torch.export.save(exported, self.folder / name, **options)
        return fxpart.load_program(self.folder / name)

    def reloaded(self, program):
        program.save(self.folder / "written.pt2", force=True)
        return torch.export.load(self.folder / "written.pt2")

    def planned(self, program, steps):
        program.save_plan(steps, self.folder / "plan", force=True)
        return fxpart.load_plan(self.folder / "plan")

    def assert_alike(self, module, original, calls, message=""):
        """Results, changes to the inputs and random draws are equal, call after call."""
        for args, kwargs in calls:
            outcomes = []
            for run in (module, original):
                given = cloned((args, kwargs))
                torch.manual_seed(0)
                outcomes.append((cloned(run(*given[0], **given[1])), given, torch.rand(1)))
            torch.testing.assert_close(*outcomes, atol=0, rtol=0, equal_nan=True, msg=lambda text: message + text)


class Plans(ProgramTest):
    def check(self, model, *calls, dynamic=None):
        """The first call is the example. Returns the last plan, which is of the decomposed program."""
        calls = [call if isinstance(call[-1], dict) and len(call) == 2 else (call, {}) for call in calls]
        exported = torch.export.export(copy.deepcopy(model), *cloned(calls[0]), dynamic_shapes=dynamic)
        for form in (exported, exported.run_decompositions()):
            program = self.saved(form)
            plan = self.planned(program, one_step_each(program))
            self.assert_alike(plan, copy.deepcopy(model), calls)
        return plan

    def test_keywords_dictionaries_and_constants(self):
        body = "return {'y': pair['a'] * scale + pair['b'].sin() + bias, 'same': bias, 'n': 3, 'no': None, 'w': self.w}"
        model = module_of("pair, scale, *, bias, unused", body, w=torch.ones(2))
        first = ({"a": rows(2), "b": rows(2)}, 2), {"bias": rows(2), "unused": rows(1)}
        reordered = ({"b": rows(2), "a": rows(2)}, 2), {"unused": rows(1), "bias": rows(2)}
        plan = self.check(model, first, reordered)
        with self.assertRaisesRegex(RuntimeError, "Expected input at .* to be equal to 2"):
            plan(first[0][0], 5, **first[1])
        with self.assertRaisesRegex(TypeError, "laid out as they were at export"):
            plan(*first[0])

    def test_guards_hold_for_every_way_to_pass_an_argument(self):
        body = "return [x.sin() if x.shape[0] % 2 == 0 else x for x in (pair['a'], rest[0], rest[1][0], key)]"
        auto = {0: Dim.AUTO}

        def call(odd=None):
            a, b, c, d = (rows(4 + (position == odd)) for position in range(4))
            return ({"a": a}, b, [c]), {"key": d}

        for strict in (False, True):
            shapes = {"pair": {"a": auto}, "rest": (auto, [auto]), "key": auto}
            model = module_of("pair, *rest, key", body)
            program = self.saved(torch.export.export(model, *call(), dynamic_shapes=shapes, strict=strict))
            plan = self.planned(program, one_step_each(program))
            self.assert_alike(plan, model, [call()])
            for args, kwargs in map(call, range(4)):
                self.assertRaisesRegex(AssertionError, "Guard failed: .*% 2", plan, *args, **kwargs)
        with self.assertWarnsRegex(fxpart.GraphWarning, "a piece does not check those"):
            self.reloaded(program.extract(calls_of(program)))

    def test_a_program_without_calls(self):
        self.check(module_of("x, y", "return y, x"), (rows(1), rows(2)))

    def test_sizes_from_which_no_symbol_follows(self):
        body = (
            "y = self.second(self.first(x).relu()).sin()\nreturn y.flatten(2).cos() * x.shape[2], y.repeat(1, 1, 2, 1)"
        )
        model = module_of("x", body, first=nn.Conv2d(1, 2, 3, 2), second=nn.Conv2d(2, 2, 3, 2))
        images = [(torch.randn(1, 1, *size),) for size in ((16, 20), (33, 17), (12, 40))]
        self.check(model, *images, dynamic=({2: Dim.AUTO, 3: Dim.AUTO},))

    def test_sizes_and_scalars_that_depend_on_data(self):
        body = "y = x[x[:, 0] > 0]\nz = torch.cat([y, x, y]).sin()[1:].cos()\nreturn z * x.sum().item(), y.shape[0]"
        self.check(module_of("x", body), (rows(6),), (rows(6),), (-rows(6).abs(),))

    def test_a_condition_on_a_size(self):
        body = "y = x.tanh()\nreturn torch.cond(x.shape[0] > 4, lambda v: self.fc(v), lambda v: v.cos(), (y,)) + 1"
        self.check(module_of("x", body, fc=nn.Linear(4, 4)), (rows(6),), (rows(3),), dynamic=({0: Dim("n")},))

    def test_a_view_of_a_buffer_is_read_after_its_new_value_is_made(self):
        body = (
            "new, old = self.total + x, self.total.t()\ny = old.sin() * old\nself.total.copy_(new)\nx.mul_(2)\nreturn y"
        )
        self.check(module_of("x", body, total=rows(4)), *[(rows(4),) for _ in range(3)])

    def test_tied_buffers_stay_tied_when_one_is_written(self):
        shared = rows(2)
        model = module_of("x", "y = self.b * x\nself.a.add_(y.sin())\nreturn self.b + 1", a=shared, b=shared)
        program = self.saved(torch.export.export(model, (rows(2),)))
        original = torch.export.load(self.folder / "model.pt2").module()
        self.assert_alike(self.planned(program, one_step_each(program)), original, [((rows(2),), {})] * 3)

    def test_state_that_an_unknown_operator_takes_lives_in_one_step(self):
        body = "y = torch.ops.plans.bump(self.total[:2], x)\nreturn y * self.total"
        self.check(module_of("x", body, total=torch.zeros(4)), (rows(2),), (rows(2),))

    def test_effect_tokens_stay_inside_their_steps(self):
        body = (
            "torch.ops.aten._print('first')\ny = x.sin()\ntorch.ops.aten._print('second')\nreturn torch.linalg.inv(y)"
        )
        program = self.saved(torch.export.export(module_of("x", body), (rows(4),)).run_decompositions())
        plan = self.planned(program, one_step_each(program))
        self.assertEqual(plan.plan["inputs"], ["x"])
        effects = [[n.args[0] for n in step.graph.nodes if "_print" in str(n.target)] for step in plan.steps]
        self.assertEqual([each for each in effects if each], [["first"], ["second"]])
        x = rows(4)
        torch.testing.assert_close(plan(x), torch.linalg.inv(x.sin()))

    def test_a_subclass_weight_is_held_by_its_readers(self):
        from torchao.quantization import Int8WeightOnlyConfig, quantize_

        model = nn.Sequential(nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 8))
        quantize_(model, Int8WeightOnlyConfig())
        x = torch.randn(2, 32)
        program = self.saved(torch.export.export(model, (x,)))
        plan = self.planned(program, fxpart.split(program, {"unsupported": ["aten.tanh"]}))
        self.assert_alike(plan, model, [((x,), {})])
        self.assertEqual([step["label"] for step in plan.plan["steps"]], ["partition", "fallback", "partition"])

    def test_a_scalar_is_not_computed_again_after_a_write(self):
        model = module_of("x", "y = x.sum()\nk = y.item()\ny.add_(1)\nreturn x * k + y")
        program = self.saved(torch.export.export(model, (rows(2),)))
        with self.assertRaisesRegex(fxpart.QueryError, "reads item, which can neither enter a piece nor be computed"):
            program.save_plan(one_step_each(program), self.folder / "plan")
        self.assertFalse((self.folder / "plan").exists())

    def test_random_programs_split_at_random(self):
        compared = 0
        for seed in range(24):
            generator = random.Random(seed)
            source = random_program(generator, has_modes=seed % 3 == 0)
            model = module_of("x, y, w", source, **layers())
            inputs = tuple(torch.tensor([[1.0, -2.0], [-3.0, 4.0]]) / n for n in (2, 3, 4))
            calls = [(inputs, {})] * 2
            try:
                # PyTorch itself captures or saves some programs wrongly, or not at all.
                exported = torch.export.export(copy.deepcopy(model), cloned(inputs))
                torch.export.save(exported.run_decompositions() if seed % 2 else exported, self.folder / "model.pt2")
                self.assert_alike(torch.export.load(self.folder / "model.pt2").module(), copy.deepcopy(model), calls)
            except Exception:
                continue
            compared += 1
            program = fxpart.load_program(self.folder / "model.pt2")
            refused = {node for node in program.graph.nodes if generator.random() < 0.3}
            split = fxpart.split(program, lambda node, refused=refused: node not in refused)
            self.assert_alike(self.planned(program, split), copy.deepcopy(model), calls, source)
        print(f"{compared} of 24 random programs compared")
        self.assertGreater(compared, 8)


class Pieces(ProgramTest):
    def piece_of(self, program, module):
        return program.extract(
            [node for node in program.graph.nodes if node.module_path.startswith(module) and node.op == "call_function"]
        )

    def test_a_piece_goes_through_executorch(self):
        from executorch.exir import to_edge

        model = nn.Sequential(
            nn.Linear(4, 8), nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8)), nn.Linear(8, 2)
        )
        exported = torch.export.export(model, (rows(3),), dynamic_shapes=({0: Dim("n", max=16)},))
        piece = self.reloaded(self.piece_of(self.saved(exported), "1"))
        self.assertEqual(sorted(piece.state_dict), ["1.0.bias", "1.0.weight", "1.2.bias", "1.2.weight"])
        edge = to_edge(piece)
        x = torch.randn(5, 8)
        torch.testing.assert_close(edge.exported_program().module()(x), (model[1](x),))
        self.assertGreater(len(edge.to_executorch().buffer), 0)

    def test_a_piece_updates_its_buffers(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh())
        program = self.saved(torch.export.export(copy.deepcopy(model), (rows(3),)).run_decompositions())
        piece, x = self.reloaded(self.piece_of(program, "1")).module(), rows(3)
        torch.testing.assert_close(piece(x), (model[1](x),))
        torch.testing.assert_close(piece.get_submodule("1").state_dict(), model[1].state_dict())

    def test_a_piece_of_a_nested_graph_holds_its_weights(self):
        model = module_of("x", "with torch.no_grad():\n y = self.fc(x.sin())\nreturn y + 1", fc=nn.Linear(4, 4))
        program = self.saved(torch.export.export(model, (rows(3),)))
        linear = next(node for node in program.graph.nodes if node.target == "aten.linear.default")
        self.assertNotEqual(linear.subgraph, "")
        x = rows(3)
        torch.testing.assert_close(self.reloaded(program.extract([linear])).module()(x), (model.fc(x),))

    def test_a_piece_does_not_lose_autocast(self):
        model = module_of("x", "with torch.autocast('cpu'):\n y = x @ x\nreturn y + 1")
        program = self.saved(torch.export.export(model, (rows(4),)))
        with self.assertRaisesRegex(fxpart.QueryError, "runs under autocast"):
            program.extract([node for node in program.graph.nodes if node.target == "aten.matmul.default"])

    def test_a_file_of_2_7_gives_a_piece_with_all_its_weights(self):
        program = fxpart.load_program(FIXTURES / "branching.strict.torch2.7.pt2")
        with self.assertWarnsRegex(fxpart.GraphWarning, "one pickle, which is copied whole"):
            plan = self.planned(program, one_step_each(program))
        original = torch.export.load(FIXTURES / "branching.strict.torch2.7.pt2")
        self.assert_alike(plan, original.module(), [original.example_inputs])

    def test_a_piece_of_one_of_several_programs_is_called_model(self):
        names = [n for n in zipfile.ZipFile(FIXTURES / "two_models.torch2.13.pt2").namelist() if "/models/" in n]
        program = fxpart.load_program(FIXTURES / "two_models.torch2.13.pt2", model=names[0].split("/")[-1][:-5])
        calls = calls_of(program)
        self.assertEqual(self.reloaded(program.extract(calls)).graph_signature.user_outputs, (calls[-1].name,))


class Edits(ProgramTest):
    def edited(self, program, change):
        """Graph JSON stands in for a pass."""
        fxpart.save(program.graph, self.folder / "graph.json")
        document = json.loads((self.folder / "graph.json").read_text())
        change(document)
        return program.with_graph(fxpart.load(json.dumps(document).encode()))

    def test_calls_that_are_written_anew_are_read_as_the_old_ones(self):
        body = """y = self.fc(x).to(torch.float64).clamp(min=float('-inf'), max=2.5)
low, high = y.split(2, 1)
top, where = torch.topk(torch.cat([low, high], 0).contiguous(memory_format=torch.contiguous_format), 1)
z = torch.cond(top.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), (top,)).reshape(x.shape[0] * 2)
ramp = torch.arange(x.shape[0], device='cpu', dtype=torch.int32, layout=torch.strided)
return F.gelu(z, approximate='tanh'), y[:, where[:, 0]], ramp, F.interpolate(x[None], scale_factor=2.0)"""
        model = module_of("x", body, fc=nn.Linear(4, 4))
        program = self.saved(torch.export.export(model, (rows(3),), dynamic_shapes=({0: Dim("n")},)))
        calls = {node.name for node in program.graph.nodes if node.op == "call_function"}

        def rename(value):
            for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
                if isinstance(item, dict | list):
                    rename(item)
                elif (key == "node" or (key == "name" and "op" in value)) and item in calls:
                    value[key] = item + "_new"

        written = self.reloaded(self.edited(program, rename))
        self.assertFalse(calls & {node.name for node in written.graph.nodes})
        self.assert_alike(written.module(), model, [((rows(3),), {}), ((rows(5),), {})])
        original = torch.export.load(self.folder / "model.pt2")

        def described(exported):
            nodes = [node for node in exported.graph.nodes if node.op == "call_function"]
            shapes = [getattr(node.meta.get("val"), "shape", None) for node in nodes]
            return [(n.target, n.meta["nn_module_stack"], n.meta.get("stack_trace")) for n in nodes], str(shapes)

        self.assertEqual(described(written), described(original))

    def test_a_scalar_is_replaced(self):
        model = module_of("x", "return x * x.sum().item()")
        program = self.saved(torch.export.export(model, (rows(2),)))
        result = fxpart.rewrite(program.graph, "item(x)", "aten._local_scalar_dense.default(x)")
        self.assertEqual(len(result.steps[0].replaced), 1)
        self.assert_alike(self.reloaded(program.with_graph(result.graph)).module(), model, [((rows(2),), {})])

    def test_fusing_keeps_the_dtype_under_autocast_and_the_order_of_elements(self):
        for body in (
            "with torch.autocast('cpu'):\n y = F.linear(x, x) + self.b\nreturn y",
            "q = x[None, None].mT\nreturn ((q @ q.mT * 0.5).softmax(-1) @ q).resize_(16)",
        ):
            model, x = module_of("x", body, b=torch.full((4,), 1001.0)), rows(4)
            program = self.saved(torch.export.export(model, (x,)))
            fused = program.with_graph(fxpart.rewrite(program.graph, recipes=["fuse"]).graph)
            torch.testing.assert_close(self.reloaded(fused).module()(x), model(x))

    def test_an_edit_keeps_what_it_did_not_touch(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
        exported = torch.export.export(model, (rows(3),), preserve_module_call_signature=("0", "1"))
        program = self.saved(exported, extra_files={"note.txt": "kept"})

        def drop_bias_and_replace_tanh(document):
            nodes = {node["name"]: node for node in document["nodes"]}
            document["nodes"].remove(nodes["p_0_bias"])
            nodes["linear"]["args"].pop()
            nodes["tanh"].update(name="relu", target="aten.relu.default")
            nodes["output"]["args"] = [[{"node": "relu"}]]

        with self.assertWarnsRegex(fxpart.GraphWarning, "preserved call signature of 1 is left out"):
            written = self.reloaded(self.edited(program, drop_bias_and_replace_tanh))
        x, extra = rows(3), {"note.txt": ""}
        torch.testing.assert_close(written.module()(x), (x @ model[0].weight.T).relu())
        self.assertEqual(list(written.state_dict), ["0.weight"])
        self.assertEqual(
            [dataclasses.is_dataclass(c.signature) for c in written.module_call_graph], [True, True, False]
        )
        torch.export.load(self.folder / "written.pt2", extra_files=extra)
        self.assertEqual(extra, {"note.txt": "kept"})
        torch.testing.assert_close(written.example_inputs, exported.example_inputs)
