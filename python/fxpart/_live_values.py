"""The example values of new nodes, and of the old ones that a replacement changes, from PyTorch's fake tensors."""

from __future__ import annotations

import contextlib
import heapq
import operator
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg
from torch.fx.passes.shape_prop import _extract_tensor_metadata
from torch.utils._pytree import tree_leaves, tree_map_only

from ._live import describe_callable, find_attribute
from ._live_draft import Draft, Refusal
from ._live_effects import storage_of

KEYS = ("val", "example_value")
"""Export's key, and Dynamo's."""


class NoValue(Refusal):
    """A value cannot be computed, which does not show that the call is wrong."""


def key_of(node: Node) -> str | None:
    return next((key for key in KEYS if key in node.meta), None)


def record(node: Node, key: str, value: object, has_tensor_meta: bool) -> None:
    node.meta[key] = value
    if has_tensor_meta and isinstance(value, torch.Tensor):
        shapes = value.fake_mode.shape_env if isinstance(value, FakeTensor) else None
        with shapes.suppress_guards() if shapes else contextlib.nullcontext():
            node.meta["tensor_meta"] = _extract_tensor_metadata(value)


def is_operator_call(node: Node) -> bool:
    """Whether an exported program may hold the call. ExecuTorch's operators wrap ATen's."""
    is_operator = isinstance(getattr(node.target, "_op", None), torch._ops.OpOverload)
    return is_operator or isinstance(node.target, torch._ops.OperatorBase)


def _unpacks(node: Node) -> bool:
    """Whether it picks one result of an operator, and does not index a tensor."""
    schema = (
        getattr(getattr(node.args[0], "target", None), "_schema", None) if node.target is operator.getitem else None
    )
    return schema is not None and [str(result.type) for result in schema.returns] != ["Tensor"]


def _call(node: Node, value_of: Callable[[Node], object]) -> Any:
    args, kwargs = map_arg((node.args, node.kwargs), value_of)
    if node.op == "call_function":
        return node.target(*args, **kwargs)
    if node.op == "call_method":
        return getattr(args[0], node.target)(*args[1:], **kwargs)
    found: Any = find_attribute(node.graph.owning_module, node.target)[1]
    return found if node.op == "get_attr" else found.forward(*args, **kwargs)


def _agree(old: object, new: object, with_strides: bool = False) -> bool:
    def equal(a: Any, b: Any) -> bool:
        return bool(statically_known_true(a == b))

    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(_agree(a, b, with_strides) for a, b in zip(old, new, strict=True))
    if not isinstance(old, torch.Tensor) or not isinstance(new, torch.Tensor):
        sizes = (int, torch.SymInt)
        is_tensor = isinstance(old, torch.Tensor) or isinstance(new, torch.Tensor)
        return equal(old, new) if isinstance(old, sizes) and isinstance(new, sizes) else not is_tensor
    if (old.dtype, old.device, old.layout, old.dim()) != (new.dtype, new.device, new.layout, new.dim()):
        return False
    if not all(map(equal, old.shape, new.shape)):
        return False
    if not with_strides or old.layout != torch.strided:
        return True
    return all(equal(size, 1) or equal(a, b) for size, a, b in zip(old.shape, old.stride(), new.stride(), strict=True))


def _storages(value: object) -> set[int | None]:
    return {storage_of(leaf) for leaf in tree_leaves(value)} - {None}


def _shown(value: object) -> str:
    if isinstance(value, torch.Tensor):
        place = "" if value.device.type == "cpu" else f" on {value.device}"
        return f"{str(value.dtype).removeprefix('torch.')}[{', '.join(map(str, value.shape))}]{place}"
    return f"({', '.join(map(_shown, value))})" if isinstance(value, list | tuple) else str(value)


def _failure(node: Node, error: Exception) -> str:
    name = node.target if isinstance(node.target, str) else describe_callable(node.target)[0]
    name, cause = name.removeprefix("torch.ops."), str(error).strip().partition("\n")[0]
    return f"{name} {cause}" if isinstance(error, NoValue) else f"{name} fails on the example values: {cause}"


@contextlib.contextmanager
def _without_guards(shapes: Any) -> Iterator[None]:
    """A guard would bind the whole graph, so none is kept. Most only choose a kernel, as `batch < 16` does. One that
    fixes a size means that the call is wrong at the others.
    """

    def check(expression: Any, value: Any) -> None:
        is_number = not isinstance(value, bool) and not value.is_Boolean
        if is_number or getattr(expression, "rel_op", None) == ("==" if value else "!="):
            left, right = (expression, value) if is_number else expression.args
            raise NoValue(f"holds only where {left} is {right}, and the graph allows other sizes")

    # PyTorch shows this method each guard, suppressed or not.
    shapes._check_frozen = check
    try:
        with shapes.suppress_guards():
            yield
    finally:
        del shapes._check_frozen


class Values:
    """The values of one pass. The graph keeps its own until the pass is committed."""

    def __init__(self, position: Mapping[Node, int]) -> None:
        self._position = position
        self._top = next(iter(position)).graph
        recorded = (leaf for node in position for key in KEYS for leaf in tree_leaves(node.meta.get(key)))
        self.mode: FakeTensorMode | None = next((v.fake_mode for v in recorded if isinstance(v, FakeTensor)), None)
        self.changed: dict[Node, Any] = {}
        """The old nodes whose type, shape, strides or storage are no longer the recorded ones."""
        self._computed: dict[Node, Any] = {}

    def fake(self, value: object) -> Any:
        """A tensor becomes another view of its storage, so that no call can change the one that is recorded."""

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            assert self.mode is not None
            is_fake = isinstance(tensor, FakeTensor)
            return (tensor if is_fake else self.mode.from_tensor(tensor, static_shapes=True)).detach()

        return tree_map_only(torch.Tensor, convert, value)

    def of(self, wanted: Node) -> Any:
        """A node that a pass made without a value gets one from its inputs."""
        pending = [wanted]
        while pending:
            node = pending.pop()
            if self._has(node):
                continue
            if node.op == "placeholder":
                raise NoValue(f"the input {node.name} has no example value")
            if missing := [source for source in node.all_input_nodes if not self._has(source)]:
                pending += [node, *missing]
            else:
                self._computed[node] = self._evaluate(node, self.of)
        if wanted in self.changed or wanted in self._computed:
            return self.changed.get(wanted, self._computed.get(wanted))
        return wanted.meta[key_of(wanted)]

    def _has(self, node: Node) -> bool:
        return key_of(node) is not None or node in self._computed

    @contextlib.contextmanager
    def _faking(self) -> Iterator[None]:
        assert self.mode is not None
        shapes = self.mode.shape_env
        allowed, self.mode.allow_non_fake_inputs = self.mode.allow_non_fake_inputs, True
        pending = len(shapes.pending_fresh_unbacked_symbols) if shapes else 0
        try:
            unguarded = _without_guards(shapes) if shapes else contextlib.nullcontext()
            with unguarded, self.mode, enable_python_dispatcher(), torch.no_grad():
                yield
            if shapes and len(shapes.pending_fresh_unbacked_symbols) > pending:
                raise Refusal("a size would depend on data in a way that the graph does not record")
        finally:
            self.mode.allow_non_fake_inputs = allowed
            if shapes:
                del shapes.pending_fresh_unbacked_symbols[pending:]

    def _evaluate(self, node: Node, value_of: Callable[[Node], object]) -> Any:
        inputs = {source: self.fake(value_of(source)) for source in node.all_input_nodes}
        if node.op == "get_attr":
            return self.fake(_call(node, value_of))
        with self._faking():
            try:
                return _call(node, inputs.__getitem__)
            except Exception as error:
                raise NoValue(_failure(node, error)) from error

    def _run(self, nodes: list[Node], known: dict[Node, Any]) -> dict[Node, Any]:
        for node in nodes:
            known[node] = self._evaluate(node, lambda source: known[source] if source in known else self.of(source))
        return known

    def _mode_of(self, members: list[Node]) -> contextlib.AbstractContextManager[object]:
        """The autocast, if any, under which the matched calls give the types that are recorded."""
        recorded = [node for node in members if isinstance(node.meta.get(key_of(node)), torch.Tensor)]
        tensors = [self.of(node) for node in recorded]
        half = next((tensor for tensor in tensors if tensor.dtype in (torch.bfloat16, torch.float16)), None)
        if half is None or not torch.amp.is_autocast_available(half.device.type):
            return contextlib.nullcontext()
        for is_on in (False, True):
            mode = torch.autocast(half.device.type, half.dtype, enabled=is_on, cache_enabled=False)
            with contextlib.suppress(Refusal), mode:
                again = self._run(members, {})
                if all(again[node].dtype == old.dtype for node, old in zip(recorded, tensors, strict=True)):
                    return mode  # type: ignore[no-any-return]
        return contextlib.nullcontext()

    def lowered(self, draft: Draft, members: list[Node]) -> Draft:
        """The draft in the operators that the match has: ATen's, or those of ExecuTorch's edge dialect."""
        if not all(node.op == "get_attr" or is_operator_call(node) or _unpacks(node) for node in draft.nodes):
            draft = self._traced(draft, members)
        edge = sys.modules.get("executorch.exir.dialects.edge._ops")
        if edge and any(isinstance(node.target, edge.EdgeOpOverload) for node in members):
            operators = sys.modules["executorch.exir.dialects._ops"].ops.edge
            for node in draft.nodes:
                if isinstance(node.target, torch._ops.OpOverload) and node.target._opname != "sym_size":
                    node.target = operator.attrgetter(str(node.target))(operators)
        return draft

    def _traced(self, draft: Draft, members: list[Node]) -> Draft:
        # Running it first names the call that fails.
        with self._mode_of(members):
            self._run(draft.nodes, {placeholder: self.of(node) for placeholder, node in draft.inputs.items()})

        def run(*arguments: object) -> Any:
            known = dict(zip(draft.inputs, arguments, strict=True))
            for node in draft.nodes:
                known[node] = _call(node, known.__getitem__)
            return list(map_arg(draft.results, known.__getitem__))

        examples = [self.fake(self.of(node)) for node in draft.inputs.values()]
        with self._mode_of(members), self._faking():
            try:
                module = make_fx(run, pre_dispatch=True)(*examples)
            except Exception as error:
                raise NoValue(f"the replacement cannot be traced to operators: {error}") from error
        module.graph.eliminate_dead_code()
        names = {id(held): name for name, held in draft.attributes.values()}

        def attribute(node: Node) -> tuple[str, object]:
            held = find_attribute(module, node.target)[1]
            return names.get(id(held), ""), held

        result = Draft()
        copies = result.include(module.graph, list(draft.inputs.values()), attribute)
        return result.finish(map_arg(module.graph.output_node().args[0], copies.__getitem__))

    def fill(self, draft: Draft, members: list[Node], outputs: list[Node], key: str, keeps_types: bool) -> None:
        """Gives the draft's nodes their values, and follows what changes through the readers of `outputs`."""
        if any(node.meta.get("unbacked_bindings") for node in members):
            raise Refusal("it makes a size that depends on data, which the rest of the graph may refer to")
        known = {placeholder: self.of(node) for placeholder, node in draft.inputs.items()}
        with self._mode_of(members):
            self._run(draft.nodes, known)
        changed = {}
        for output, result in zip(outputs, draft.results, strict=True):
            old, new = self.of(output), map_arg(result, known.__getitem__)
            if keeps_types and not _agree(old, new):
                raise Refusal(f"the replacement gives {_shown(new)}, where {output.name} is {_shown(old)}")
            changed[output] = new
        self.changed |= self._followed(changed, members)
        for node, value in known.items():
            record(node, key, value, any("tensor_meta" in output.meta for output in outputs))

    def _followed(self, changed: dict[Node, Any], members: Collection[Node]) -> dict[Node, Any]:
        """Other strides alone can break a later `view`. Views follow too, since storages tell what a trace aliases."""
        pending = sorted({(self._position[user], user) for node in changed for user in node.users})
        seen = set(members)
        while pending:
            node = heapq.heappop(pending)[-1]
            if node in seen or node.meta.get("unbacked_bindings"):
                continue
            seen.add(node)
            inputs = {source: changed[source] for source in node.all_input_nodes if source in changed}
            is_same = all(_agree(self.of(source), value, with_strides=True) for source, value in inputs.items())
            if node.op == "output":
                if not is_same and node.graph is not self._top:
                    raise Refusal("the nested graph would return another type, shape or strides")
                continue
            is_view = self._has(node) and bool(_storages(self.of(node)) & _storages(list(map(self.of, inputs))))
            if is_same and not is_view:
                continue
            try:
                with self._mode_of([node]):
                    value = self._run([node], dict(inputs))[node]
            except NoValue as error:
                raise Refusal(f"with the replacement's type, shape or strides, {node.name} breaks: {error}") from error
            is_view = is_view or bool(_storages(value) & _storages(list(inputs.values())))
            if is_view or not _agree(self.of(node), value, with_strides=True):
                changed[node] = value
                for user in node.users:
                    heapq.heappush(pending, (self._position[user], user))
        return changed
