"""An ExecuTorch partitioner made from a support file."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

try:
    import torch
    from executorch.exir.backend.compile_spec_schema import CompileSpec
except ModuleNotFoundError as error:
    error.add_note("fxpart.executorch needs PyTorch and ExecuTorch; fxpart.split works without them")
    raise
from executorch.exir.backend.partitioner import DelegationSpec, Partitioner, PartitionResult
from executorch.exir.backend.utils import tag_constant_data, tag_mutated_buffer
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.graph_module import get_control_flow_submodules
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from . import _native
from ._errors import warn
from ._graph import Snapshot
from ._live import find_attribute
from ._options import Config, encode_config, several
from ._splits import Split, SplitRequest, split_among, split_request

__all__ = ["SupportPartitioner"]

_TAG = "delegation_tag"
_logger = logging.getLogger(__name__)


class _Delegate(NamedTuple):
    spec: DelegationSpec
    request: SplitRequest
    owns_mutable_buffers: bool


class _Plan(NamedTuple):
    split: Split[Node]
    delegated: set[Node]
    named: list[Node]
    """The calls that a support file spells out."""
    warnings: list[str]


class SupportPartitioner(Partitioner):  # type: ignore[misc]
    """Delegates to the backend `backend_id` what `support`, a support file or what one holds, says that it takes.

    A partition owns the constants that it reads, and with `owns_mutable_buffers` the buffers that it alone reads and
    writes. A `cond` or a loop goes whole if its graphs are supported; otherwise their supported parts do.
    `reports` gets the `Split` of each program that is partitioned, with the reason for each fallback.
    """

    def __init__(
        self,
        backend_id: str,
        support: Config,
        compile_specs: Iterable[CompileSpec] = (),
        *,
        owns_mutable_buffers: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(backend_id, str):
            raise TypeError(f"backend_id must be the name of the backend's class, not {backend_id!r}")
        if not isinstance(support, str | os.PathLike | Mapping):
            raise TypeError(f"support must be a file or a dictionary, not {type(support).__name__}")
        _native.check_support(encode_config(support))
        request = split_request(support if isinstance(support, Mapping) else os.path.abspath(support))
        spec = DelegationSpec(backend_id, several(compile_specs, "compile_specs"))
        self._delegates = [_Delegate(spec, request._replace(edge_names=True), owns_mutable_buffers)]
        self._kept_whole: set[OpOverload] = set()
        self.reports: list[Split[Node]] = []

    def then(self, other: SupportPartitioner) -> SupportPartitioner:
        """A partitioner that offers `other` what this one leaves, and keeps the operators of both whole.

        In a list of partitioners, ExecuTorch decomposes for the first before it asks the second.
        """
        if not isinstance(other, SupportPartitioner):
            raise TypeError(f"expected a SupportPartitioner, not {type(other).__name__}")
        both = copy.copy(self)
        both._delegates = [*self._delegates, *other._delegates]
        both._kept_whole = set()
        both.reports = []
        return both

    def ops_to_not_decompose(self, ep: ExportedProgram) -> tuple[list[OpOverload], Callable[[Node], bool] | None]:
        """The operators that the support spells out, and if some of their calls fall back, a test for the others.

        A call that falls back is decomposed, so that the host has kernels for it.
        """
        plan = self._plan(ep)
        decompositions = torch.export.default_decompositions()
        named = dict.fromkeys(map(_aten_operator, plan.named))
        operators = [op for op in named if op is not None and _needs_keeping(op, decompositions)]
        self._kept_whole.update(operators)
        kept = plan.delegated.intersection(plan.named)
        # With a test, ExecuTorch keeps no call that has several results, and none in a graph within a nested graph.
        keeps_all = all(node in kept for node in _all_nodes(ep.graph_module) if _aten_operator(node) in operators)
        return operators, None if keeps_all else kept.__contains__

    def partition(self, exported_program: ExportedProgram) -> PartitionResult:
        plan = self._plan(exported_program)
        for message in plan.warnings:
            warn(message)
        self._warn_of_stranded_operators(plan.split)
        self.reports.append(plan.split)
        _logger.info("%s", plan.split)

        # An earlier partitioner's tags stay behind in nested graphs.
        for node in _all_nodes(exported_program.graph_module):
            node.meta.pop(_TAG, None)
        hosted = {module.graph for module in _hosted_modules(exported_program.graph_module, plan.delegated)}
        by_name = self._by_name()
        delegates: dict[str, _Delegate] = {}
        for index, (region, name) in enumerate(zip(plan.split.partitions, plan.split.backend_of, strict=True)):
            if region.nodes[0].graph not in hosted:
                continue
            tag = f"fxpart_{index}"
            delegates[tag] = by_name[name]
            for node in region.nodes:
                for member in (node, *(attribute for attribute, _ in _nested_modules(node))):
                    member.meta[_TAG] = tag
        _tag_state(exported_program, delegates)
        return PartitionResult(exported_program, {tag: delegate.spec for tag, delegate in delegates.items()})

    def _by_name(self) -> dict[str, _Delegate]:
        """One backend may come several times, with different compile specs."""
        named: dict[str, _Delegate] = {}
        for place, delegate in enumerate(self._delegates, 1):
            name = delegate.spec.backend_id
            named[f"{name} #{place}" if name in named else name] = delegate
        return named

    def _plan(self, program: ExportedProgram) -> _Plan:
        snapshot = Snapshot(program)
        refused = [(node, "it is delegated already") for node in snapshot if node.target is executorch_call_delegate]
        while True:
            requests = [(name, item.request._replace(refused=refused)) for name, item in self._by_name().items()]
            result, named, warnings = split_among(snapshot, requests)
            delegated = {node for region in result.partitions for node in region.nodes}
            hosted = list(_hosted_modules(program.graph_module, delegated))
            unfit = [*_unreachable_calls(hosted, delegated), *_unasked_assertions(result, hosted, set(named))]
            if not unfit:
                return _Plan(result, delegated, named, warnings)
            refused += unfit

    def _warn_of_stranded_operators(self, result: Split[Node]) -> None:
        for fallback in result.fallbacks:
            op = _aten_operator(fallback.node)
            if op is not None and op in self._kept_whole and torch.Tag.core not in op.tags:
                warn(
                    f"{fallback.node} was kept from decomposition and falls back after all ({fallback.reason}); "
                    f"the host needs a kernel for {op}"
                )


def _aten_operator(node: Node) -> OpOverload | None:
    """An edge operator wraps one."""
    wrapped = getattr(node.target, "_op", None)
    return next((op for op in (node.target, wrapped) if isinstance(op, OpOverload)), None)


def _needs_keeping(op: OpOverload, decompositions: Container[OpOverload]) -> bool:
    """Whether ExecuTorch would decompose or refuse an operator, and can keep it. The edge dialect has no aliases."""
    schema = op._schema
    if not schema.returns or schema.is_mutable or any(result.alias_info is not None for result in schema.returns):
        return False
    is_canonical = torch.Tag.core in op.tags or torch.Tag.view_copy in op.tags
    return op in decompositions or (op.namespace == "aten" and not is_canonical)


def _all_nodes(module: GraphModule) -> Iterator[Node]:
    for node in module.graph.nodes:
        yield node
        for _, nested in _nested_modules(node):
            yield from _all_nodes(nested)


def _nested_modules(call: Node) -> Iterator[tuple[Node, GraphModule]]:
    """The graphs that a call runs, each with its `get_attr`."""
    for value in call.all_input_nodes:
        if value.op == "get_attr":
            kind, found = find_attribute(call.graph.owning_module, value.target)
            if kind == "graph":
                yield value, found


def _hosted_modules(module: GraphModule, delegated: set[Node]) -> Iterator[GraphModule]:
    """The graphs in which ExecuTorch will look for tags."""
    yield module
    for _, nested, caller in get_control_flow_submodules(module):
        if caller not in delegated:
            yield from _hosted_modules(nested, delegated)


def _unreachable_calls(hosted: list[GraphModule], delegated: set[Node]) -> Iterator[tuple[Node, str]]:
    """The delegated calls that ExecuTorch would not find, such as those of a `while_loop` on the host, and why."""
    for module in hosted:
        entered = {caller for _, _, caller in get_control_flow_submodules(module)}
        for caller in module.graph.nodes:
            if caller in delegated or caller in entered:
                continue
            for _, nested in _nested_modules(caller):
                reason = f"ExecuTorch delegates nothing inside {caller}, which runs on the host"
                yield from ((node, reason) for node in _all_nodes(nested) if node in delegated)


def _unasked_assertions(result: Split[Node], hosted: list[GraphModule], named: set[Node]) -> Iterator[tuple[Node, str]]:
    """A backend fails on an operator that it does not know, so it gets an unnamed assertion only with its condition."""
    graphs = {module.graph for module in hosted}
    for region in result.partitions:
        members = set(region.nodes)
        for node in region.nodes:
            op = _aten_operator(node)
            if op is None or op._schema.returns or op._schema.is_mutable or node in named or node.graph not in graphs:
                continue
            scalars = (value for value in node.all_input_nodes if not isinstance(value.meta.get("val"), torch.Tensor))
            if members.isdisjoint(scalars):
                yield node, "it is an assertion that the support does not name"


def _tag_state(program: ExportedProgram, delegates: dict[str, _Delegate]) -> None:
    tag_constant_data(program)
    if any(delegate.owns_mutable_buffers for delegate in delegates.values()):
        tag_mutated_buffer(program)
    signature = program.graph_signature
    buffers = set(signature.buffers_to_mutate.values())
    parameters = set(signature.parameters_to_mutate.values())
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, signature.input_specs, strict=True):
        if _TAG not in node.meta:
            continue
        # ExecuTorch takes a parameter for a constant, even one that the graph writes.
        if spec.target in parameters or (
            spec.target in buffers and not delegates[node.meta[_TAG]].owns_mutable_buffers
        ):
            del node.meta[_TAG]
