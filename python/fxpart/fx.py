"""PyTorch's and torchao's partitioning functions, with their signatures, for live graphs.

Each takes a `torch.fx.Graph`, a `GraphModule`, an `ExportedProgram` or a `Snapshot`, and reads a live graph afresh
at every call. So does every function of `fxpart` itself.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    error.add_note("fxpart.fx works on live graphs and needs PyTorch; fxpart.load reads files without it")
    raise
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import _get_qualified_name
from torch.fx.passes.infra import partitioner as upstream
from torch.fx.passes.operator_support import OperatorSupportBase

from . import _native, _sources
from ._check import Unpredicted, check_effects
from ._errors import QueryError
from ._graph import GraphLike, Snapshot, converted, save
from ._options import Config, Filter, Source, several, source_text
from ._results import SourcePartition
from ._sources import Compat, check_subgraphs_connected, get_source_partitions
from ._splits import Split, split

__all__ = [
    "CapabilityBasedPartitioner",
    "Snapshot",
    "SourcePartition",
    "Unpredicted",
    "apply_schedule",
    "check_effects",
    "check_subgraphs_connected",
    "find_sequential_partitions",
    "get_source_partitions",
    "save",
]


def _equivalents() -> Iterable[Iterable[Source]]:
    """The sources that torchao takes for one. Where it is loaded its own table counts, since users can change that."""
    if torchao := sys.modules.get("torchao.quantization.pt2e.graph_utils"):
        return list(torchao.get_equivalent_types())
    nn, functional = torch.nn, torch.nn.functional
    return [
        [nn.AdaptiveAvgPool2d, functional.adaptive_avg_pool2d],
        [nn.BatchNorm2d, functional.batch_norm],
        [nn.Conv1d, functional.conv1d],
        [nn.Conv2d, functional.conv2d],
        [nn.Hardtanh, functional.hardtanh, functional.hardtanh_],
        [nn.ReLU, functional.relu, functional.relu_],
        ["add", "add_", operator.add, operator.iadd, torch.add],
        ["mul", "mul_", operator.mul, operator.imul, torch.mul],
    ]


def find_sequential_partitions(
    gm: GraphLike[Node],
    partition_types: Iterable[Source],
    include_functional_equivalent: bool = True,
    filter_fn: Filter[Node] = None,
    *,
    compat: Compat = None,
) -> list[tuple[SourcePartition[Node], ...]]:
    """The chains whose partitions come from `partition_types` in order, each directly connected to the next.

    With `include_functional_equivalent`, `nn.ReLU` also stands for `F.relu`, and so on as in torchao. A type may
    repeat. `fxpart.find_sequential_partitions` has more options, and says why a chain is not fusible.
    """
    # torchao ignores the flag.
    groups = [list(group) for group in _equivalents()] if include_functional_equivalent or compat else []
    steps: list[Source | list[Source]] = [
        [source, *sorted((other for group in groups if source in group for other in group), key=source_text)]
        for source in several(partition_types, "partition_types")
    ]
    return _sources.find_sequential_partitions(gm, steps, filter_fn, compat=compat).matches


def apply_schedule(result: Split[Node]) -> None:
    """Moves the top graph's calls into the order of a split's schedule, so that each partition is one run of nodes.

    PyTorch's `fuse_by_partitions` runs a partition where its last node stood, and sees no ordering. After
    this, fusing any of the partitions keeps the graph's results.
    """
    nodes = [node for step in result.schedules[0].order for node in step.nodes]
    if not nodes:
        return
    if not isinstance(nodes[0], Node):
        raise TypeError("apply_schedule needs the split of a live graph")
    current = list(nodes[0].graph.nodes)
    if set(nodes) != {node for node in current if node.op.startswith("call_")}:
        raise QueryError("the graph's calls have changed since it was split; split it again")
    last = next(node for node in reversed(current) if node.op != "output")
    for node in nodes:
        if node is not last:
            last.append(node)
        last = node


class CapabilityBasedPartitioner(upstream.CapabilityBasedPartitioner):  # type: ignore[misc]
    """PyTorch's partitioner with fxpart's split: the fewest partitions, and safe around in-place operators.

    `operator_support` is asked about calls only, those of nested graphs included. It may also be a support file, or
    what one holds.
    """

    def __init__(
        self,
        graph_module: GraphModule | torch.export.ExportedProgram,
        operator_support: OperatorSupportBase | Config,
        allows_single_node_partition: bool = False,
        non_compute_ops: Sequence[str] | None = None,
        allowed_single_node_partition_ops: Sequence[str] | None = None,
        skip_horizontal_fusion: bool = False,
    ) -> None:
        # The base's constructor takes quadratic time, for a table that only its own search reads.
        self._program = graph_module if isinstance(graph_module, torch.export.ExportedProgram) else None
        module = graph_module if self._program is None else self._program.graph_module
        if not isinstance(module, GraphModule):
            raise TypeError(f"expected a GraphModule or an ExportedProgram, not {type(graph_module).__name__}")
        self.graph_module = module
        self.operator_support: Any = operator_support
        self.allows_single_node_partition = allows_single_node_partition
        self.non_compute_ops = non_compute_ops or []
        self.allowed_single_node_partition_ops = allowed_single_node_partition_ops or []
        self.skip_horizontal_fusion = skip_horizontal_fusion

    def propose_partitions(self) -> list[upstream.Partition]:
        """The top graph's partitions, by first node.

        If a write must keep its place among nodes that no edge ties it to, this also calls `apply_schedule`.
        """
        snapshot = converted(self.graph_module if self._program is None else self._program)
        result = split(snapshot, self._support(), connected=self.skip_horizontal_fusion)
        if _native.has_orderings(snapshot):
            apply_schedule(result)
        regions = result.partitions[: result.schedules[0].partitions]
        kept = [region for region in regions if self.allows_single_node_partition or self._is_several(region.nodes)]
        return [upstream.Partition(id=index, nodes=region.nodes) for index, region in enumerate(kept)]

    def _support(self) -> Callable[[Node], object] | Config:
        ask = getattr(self.operator_support, "is_node_supported", None)
        if ask is None:
            return self.operator_support  # type: ignore[no-any-return]

        @cache
        def submodules(graph: Graph) -> dict[str, torch.nn.Module]:
            is_top = graph is self.graph_module.graph or graph.owning_module is None
            return dict((self.graph_module if is_top else graph.owning_module).named_modules())

        return lambda node: ask(submodules(node.graph), node)

    def _is_several(self, nodes: list[Node]) -> bool:
        """Whether the nodes count as more than one computing call, by PyTorch's options."""
        idle = {"torch.ops.aten.view", "_operator.getitem", *self.non_compute_ops}
        count = 0
        for node in nodes:
            name = _get_qualified_name(node.target) if callable(node.target) else node.target
            count += (name not in idle) + (name in self.allowed_single_node_partition_ops)
            if count > 1:
                return True
        return False
