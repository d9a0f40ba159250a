"""Counts agree with running the model in PyTorch."""

import warnings

import fxpart
import torch
import torchvision
import zoo
from command import CommandTest
from torch import nn
from torch.export import Dim
from torch.export.experimental import _export_forward_backward
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

r = torch.randn


def counted_flops(function, *inputs):
    """Without fused kernels, which PyTorch's counter does not know on a CPU."""
    counter = FlopCounterMode(display=False)
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False), counter:
        function(*inputs)
    return counter.get_total_flops()


def measured_peak(program, inputs):
    """The most bytes in distinct storages, other than the inputs', that are still to be read."""
    outside, peak = set(), 0

    def storages(value):
        tensors = [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
        return {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}

    class Scale(torch.fx.Interpreter):
        def run_node(self, node):
            nonlocal peak
            result = super().run_node(node)
            if node.op == "placeholder":
                outside.update(storages(result))
            held = storages([result, [value for maker, value in self.env.items() if maker.users]])
            peak = max(peak, sum(size for address, size in held.items() if address not in outside))
            return result

    state = program.state_dict | program.constants
    with torch.no_grad():
        Scale(program.graph_module).run(
            *(state[s.target] for s in program.graph_signature.input_specs if s.target), *inputs
        )
    return peak


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def einsum(equation, *shapes):
    return lambda *operands: torch.einsum(equation, *operands), *(r(shape) for shape in shapes)


PRODUCTS = {
    "broadcast matmul": (torch.matmul, r(2, 1, 3, 4), r(5, 4, 6)),
    "baddbmm": (torch.baddbmm, r(3, 5), r(2, 3, 4), r(2, 4, 5)),
    "tensordot": (lambda a, b: torch.tensordot(a, b, ([0, 2], [1, 0])), r(2, 3, 4), r(4, 2, 5)),
    "inner": (torch.inner, r(2, 3), r(4, 3)),
    "einsum": einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    "implicit einsum": einsum("...ij,...jk", (7, 1, 2, 3), (5, 3, 4)),
    "outer einsum": einsum("i,j->ij", (3,), (4,)),
    "einsum that sums first": einsum("ijx,jk->ik", (2, 3, 9), (3, 4)),
    "einsum of three": einsum("ij,jk,kl->il", (2, 30), (30, 40), (40, 5)),
    "grouped convolution": (nn.Conv1d(4, 6, 3, groups=2, padding="same"), r(2, 4, 9)),
    "unbatched convolution": (nn.Conv2d(2, 3, (3, 2), dilation=2), r(2, 9, 9)),
    "transposed convolution": (nn.ConvTranspose3d(4, 6, 2, stride=2, groups=2), r(1, 4, 3, 3, 3)),
    "grouped attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
        *(r(1, 4, 5, 8), r(1, 2, 7, 8), r(1, 2, 7, 6)),
    ),
    "lstm": (nn.LSTM(4, 6, num_layers=2, bidirectional=True, proj_size=3), r(5, 2, 4)),
    "gru": (nn.GRU(4, 6, batch_first=True), r(2, 3, 4)),
    "cell": (nn.LSTMCell(4, 6), r(2, 4)),
    "transformer": (nn.TransformerDecoderLayer(8, 2, 16), r(3, 1, 8), r(5, 1, 8)),
}

LAYOUTS = {
    "reshape of a transpose": lambda x: x.sin().transpose(0, 1).reshape(-1),
    "reshape that splits an axis": lambda x: x.sin().transpose(0, 1).reshape(3, 2, 2, 2, 5),
    "contiguous": lambda x: x.sin().contiguous().mT.contiguous(),
    "channels last": lambda x: x.sin()
    .contiguous(memory_format=torch.channels_last)
    .contiguous(memory_format=torch.channels_last),
    "casts": lambda x: x.sin().float().to("cpu").type_as(x).double().to(torch.float64, copy=True),
    "dropout": lambda x: F.dropout(x.sin(), training=False).flatten(1),
    "a slice holds its base": lambda x: x.sin()[0, 0] + x.cos().cos()[0, 0],
    "several results": lambda x: torch.cat(x.sin().chunk(2)[::-1]).max(1).indices,
    "in place": lambda x: x.sin().relu_().mul_(x).expand(3, *x.shape),
}


class CostTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def saved(self, program):
        torch.export.save(program, self.folder / "model.pt2")
        return fxpart.load(self.folder / "model.pt2")


class Flops(CostTest):
    def test_products_count_as_pytorch_counts_them(self):
        for name, (function, *inputs) in PRODUCTS.items():
            program = torch.export.export(Function(function).eval(), tuple(inputs))
            with self.subTest(name):
                for graph in (program, self.saved(program)):
                    counted = fxpart.cost(graph)
                    self.assertEqual((counted.flops, counted.gaps), (counted_flops(program.module(), *inputs), []))

    def test_models_count_alike_in_every_form(self):
        for name in ("classifier", "encoder", "llama"):
            module, inputs = zoo.model(name)
            program = zoo.exported(name)
            want = counted_flops(program.module(), *inputs)
            graphs = []
            torch.compile(
                module, backend=lambda graph, _, graphs=graphs: graphs.append(graph) or graph, fullgraph=True
            )(*inputs)
            for graph in (program, self.saved(program.run_decompositions()), graphs[0]):
                with self.subTest(name, form=type(graph).__name__):
                    self.assertEqual(fxpart.cost(graph).flops, want)

    def test_torchvision_publishes_half_of_them(self):
        model = torchvision.models.resnet18().eval()
        counted = fxpart.cost(torch.export.export(model, (r(1, 3, 224, 224),)))
        self.assertEqual(round(counted.flops / 2e9, 3), torchvision.models.ResNet18_Weights.DEFAULT.meta["_ops"])

    def test_a_backward_pass_counts(self):
        model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.ConvTranspose2d(3, 2, 2), nn.Flatten(), nn.Linear(32, 2))
        loss = Function(lambda x: model(x).sum())
        loss.model, x = model, r(2, 2, 5, 5)
        joint = _export_forward_backward(torch.export.export(loss, (x,)))
        self.assertEqual(fxpart.cost(joint).flops, counted_flops(lambda: loss(x).backward()))

    def test_nested_graphs_count_as_often_as_they_run(self):
        from torch._higher_order_ops import map as map_rows
        from torch._higher_order_ops import scan, while_loop

        one = 2 * 4 * 4 * 4
        for function, flops, gaps in (
            (lambda x: torch.cond(x.sum() > 0, lambda y: y @ y, lambda y: y @ y @ y, (x[0],)), 2 * one, []),
            (lambda x: map_rows(lambda y: y @ y, x), 5 * one, []),
            (lambda x: scan(lambda carry, y: (carry @ y, y + 1), x[0].clone(), x), 5 * one, []),
            (lambda x: while_loop(lambda y: y.sum() < 9, lambda y: (y @ y,), (x[0].clone(),)), one, ["unknown_turns"]),
        ):
            graph = self.saved(torch.export.export(Function(function), (r(5, 4, 4),)))
            counted = fxpart.cost(graph)
            self.assertEqual((counted.flops, [gap.kind for gap in counted.gaps]), (flops, gaps))
            self.assertEqual(sum(call.flops for call in counted.calls), flops)
            self.assertEqual(fxpart.flop_share(graph, [[call.node] for call in counted.calls]).flops, flops)


class Memory(CostTest):
    def test_views_are_those_that_pytorch_makes(self):
        for name, function in LAYOUTS.items():
            inputs = (r(2, 3, 4, 5),)
            program = torch.export.export(Function(function), inputs)
            with self.subTest(name):
                want = measured_peak(program, inputs)
                self.assertEqual(
                    [fxpart.cost(graph).peak_bytes for graph in (self.saved(program), program)], [want] * 2
                )

    def test_the_peak_of_models_is_the_measured_one(self):
        for name in ("squeezenet", "encoder", "bert"):
            with self.subTest(name):
                want = measured_peak(zoo.exported(name), zoo.model(name)[1])
                self.assertEqual(fxpart.cost(self.saved(zoo.exported(name))).peak_bytes, want)

    def test_other_sizes_count_as_an_export_at_those_sizes(self):
        model = nn.Sequential(
            nn.Conv2d(3, 4, 3, stride=2), nn.MaxPool2d(2), nn.Upsample(scale_factor=1.5), nn.Conv2d(4, 2, 1)
        )
        sizes = ({0: Dim("batch", max=16), 2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
        graph = self.saved(torch.export.export(model, (r(2, 3, 32, 40),), dynamic_shapes=sizes))
        for shape in ((5, 3, 47, 21), (1, 3, 64, 64)):
            resized, fixed = (
                fxpart.cost(graph, shapes={"input": shape}),
                fxpart.cost(torch.export.export(model, (r(shape),))),
            )
            for field in ("flops", "other_ops", "peak_bytes", "activation_bytes", "is_lower_bound"):
                self.assertEqual(getattr(resized, field), getattr(fixed, field), field)
        with self.assertRaisesRegex(fxpart.QueryError, "outside the program's range"):
            fxpart.cost(graph, shapes={"input": (17, 3, 32, 32)})


@torch.library.custom_op("costs::project", mutates_args=[])
def project(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x @ weight


project.register_fake(lambda x, weight: x @ weight)


class Formulas(CostTest):
    def test_a_users_operator_counts_by_its_parameters(self):
        program = torch.export.export(Function(project), (r(2, 3), r(3, 5)))
        formulas = {torch.ops.costs.project: "2 * numel(out) * size(weight, 0)"}
        for graph in (program, self.saved(program)):
            self.assertEqual([gap.subject for gap in fxpart.cost(graph).gaps], ["costs.project"])
            self.assertEqual(fxpart.cost(graph, formulas=formulas).flops, 60)

    def test_a_trace_of_layers_says_that_it_lacks_their_weights(self):
        traced = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(4, 6), nn.ReLU()))
        self.assertIn("hidden_weights", [gap.kind for gap in fxpart.cost(traced).gaps])
