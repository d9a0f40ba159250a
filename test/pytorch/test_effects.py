"""Every mutation and alias that PyTorch's SchemaCheckMode observes is one that `effects` predicts."""

import torch
from command import CommandTest
from torch._subclasses.schema_check_mode import SchemaCheckMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten


def t(*shape):
    return torch.randn(*shape or (2, 3))


def index(*values):
    return torch.tensor(values)


def norm_arguments(training):
    return t(4, 3, 2), t(3), t(3), torch.zeros(3), torch.ones(3), training, 0.1, 1e-5


def calls():
    for name in ("relu_", "sigmoid_", "tanh_", "zero_", "neg_", "hardswish_", "silu_", "gelu_", "hardtanh_", "normal_"):
        yield getattr(aten, name).default, (t(),), {}
    for name in ("relu", "gelu", "clone", "t", "alias", "detach", "squeeze", "contiguous", "diagonal", "ravel", "t_"):
        yield getattr(aten, name).default, (t(),), {}
    for name in ("atleast_2d", "to_dense", "conj_physical", "resolve_conj", "positive", "lift_fresh", "numpy_T"):
        yield getattr(aten, name).default, (t(),), {}
    for name in ("add", "add_", "sub_", "mul", "mul_", "div_"):
        yield getattr(aten, name).Tensor, (t(), t()), {}
    for name in ("copy_", "type_as", "view_as", "reshape_as", "expand_as"):
        yield getattr(aten, name).default, (t(), t()), {}
    for name in ("view", "reshape", "_unsafe_view", "expand", "broadcast_to", "resize_", "sum_to_size"):
        yield getattr(aten, name).default, (t(), [2, 3]), {}
    for op in (aten.unsqueeze.default, aten.unbind.int, aten.split.Tensor, aten.chunk.default, aten.max.dim):
        yield op, (t(), 1), {}
    for op in (aten.unsafe_split.Tensor, aten.unsafe_chunk.default, aten.fill_.Scalar, aten.softmax.int):
        yield op, (t(), 1), {}
    for op in (aten.transpose.int, aten.select.int, aten.slice.Tensor, aten.flatten.using_ints, aten.movedim.int):
        yield op, (t(), 0, 1), {}
    for training in (True, False):
        yield aten.native_batch_norm.default, norm_arguments(training), {}
        yield aten._native_batch_norm_legit.default, norm_arguments(training), {}
        yield aten.batch_norm.default, (*norm_arguments(training), False), {}
        yield aten.instance_norm.default, (*norm_arguments(training), False), {}
        for op in (aten.dropout, aten.dropout_, aten.feature_dropout, aten.alpha_dropout):
            yield op.default, (t(), 0.5, training), {}
    yield from [
        (aten.dropout.default, (t(), 0.0, True), {}),
        (aten.permute.default, (t(), [1, 0]), {}),
        (aten.narrow.default, (t(), 1, 0, 2), {}),
        (aten.unfold.default, (t(), 1, 2, 1), {}),
        (aten.as_strided.default, (t(), [2], [1]), {}),
        (aten.split_with_sizes.default, (t(), [1, 1]), {}),
        (aten.to.dtype, (t(), torch.float32), {}),
        (aten.masked_fill_.Scalar, (t(), t() < 9, 1), {}),
        (aten.index_put_.default, (t(), [index(0)], t(3)), {}),
        (aten.index_copy_.default, (t(), 0, index(1), t(1, 3)), {}),
        (aten.scatter_.value, (t(), 1, index([0], [1]), 5), {}),
        (aten.embedding_renorm_.default, (t() + 9, index(0), 1.0, 2.0), {}),
        (aten.set_.source_Tensor, (t(), t()), {}),
        (aten.add.out, (t(), t()), {"out": t()}),
        (aten.sort.values, (t(),), {"values": t(), "indices": torch.full((2, 3), 9)}),
        (aten._foreach_add_.Scalar, ([t(), t()], 1), {}),
        (aten.broadcast_tensors.default, ([t(), t()],), {}),
        (aten.meshgrid.default, ([t(2), t(3)],), {}),
        (aten.einsum.default, ("ab->ba", [t()]), {}),
        (aten.einsum.default, ("ab,cb->ac", [t(), t()]), {}),
        (aten.cat.default, ([t(), t()],), {}),
        (aten.linear.default, (t(), t(), t(2)), {}),
        (aten.conv2d.default, (t(1, 1, 3, 3), t(1, 1, 2, 2)), {}),
        (aten.layer_norm.default, (t(), [3]), {}),
        (aten.scaled_dot_product_attention.default, (t(1, 2, 3), t(1, 2, 3), t(1, 2, 3)), {}),
    ]


def as_graph(op, args, kwargs, names):
    def encoded(value):
        if isinstance(value, torch.Tensor):
            return {"node": names[id(value)]}
        if isinstance(value, (list, tuple)):
            return [encoded(item) for item in value]
        return {"literal": str(value)} if isinstance(value, torch.dtype) else value

    call = {"name": "call", "op": "call_function", "target": str(op), "args": encoded(args)}
    call["kwargs"] = {key: encoded(value) for key, value in kwargs.items()}
    return {"nodes": [*({"name": name, "op": "placeholder"} for name in names.values()), call]}


def observe(op, args, kwargs, names):
    """The inputs that change, and those that a result aliases: by SchemaCheckMode, and by looking directly.

    The mode sees only the operators that a composite one runs, and raises where a schema is silent, so the
    second look is the wider.
    """
    tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
    before = [tensor.clone() for tensor in tensors]
    mode = SchemaCheckMode()
    try:
        with mode:
            results = op(*args, **kwargs)
    except RuntimeError as error:
        if "is not defined" not in str(error):
            raise
        results = op(*args, **kwargs)
    bound = dict(zip((argument.name for argument in op._schema.arguments), args, strict=False)) | kwargs

    def named(records):
        # The mode calls `self` "input".
        own = [record.arg_name for record in records if record.op_name == op._schema.name]
        return {names[id(x)] for name in own for x in tree_leaves(bound.get(name, bound.get("self")))}

    outputs = [value for value in tree_leaves(results) if isinstance(value, torch.Tensor)]
    changed = {names[id(x)] for x, old in zip(tensors, before, strict=True) if not torch.equal(x, old)}
    shared = {names[id(x)] for x in tensors if any(torch._C._is_alias_of(x, output) for output in outputs)}
    return {"writes": (named(mode.mutated), changed), "aliases": (named(mode.aliasing), shared)}


class Effects(CommandTest):
    def test_all_that_pytorch_does_is_predicted(self):
        torch.manual_seed(0)
        operators, seen_by_mode, seen_directly = set(), 0, 0
        for op, args, kwargs in calls():
            with self.subTest(str(op)):
                tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
                names = {id(tensor): f"t{i}" for i, tensor in enumerate(tensors)}
                effects = self.ask("effects", self.write("graph.json", as_graph(op, args, kwargs, names)))
                for key, (by_mode, directly) in observe(op, args, kwargs, names).items():
                    predicted = {effect["input"] for effect in effects[key] + effects[f"implicit_{key}"]}
                    self.assertLessEqual(by_mode | directly, predicted, key)
                    seen_by_mode += len(by_mode)
                    seen_directly += len(directly)
                operators.add(op)
        print(f"{len(operators)} operators; {seen_by_mode} effects seen by SchemaCheckMode, {seen_directly} directly")
        self.assertGreater(len(operators), 80)
        self.assertGreater(seen_by_mode, 60)
