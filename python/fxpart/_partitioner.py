"""PyTorch's `CapabilityBasedPartitioner`, on fxpart's split."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import _get_qualified_name
from torch.fx.passes.infra import partitioner as upstream
from torch.fx.passes.operator_support import OperatorSupportBase

from . import _native
from ._errors import QueryError
from ._graph import converted
from ._options import Config
from ._splits import Split, split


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
    what one holds. With `top_level_only` it is not asked about nested graphs, and its word on a `cond` is final.
    """

    def __init__(
        self,
        graph_module: GraphModule | torch.export.ExportedProgram,
        operator_support: OperatorSupportBase | Config,
        allows_single_node_partition: bool = False,
        non_compute_ops: Sequence[str] | None = None,
        allowed_single_node_partition_ops: Sequence[str] | None = None,
        skip_horizontal_fusion: bool = False,
        *,
        top_level_only: bool = False,
    ) -> None:
        # The base's constructor takes quadratic time, for `dependency_viewer`.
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
        self.top_level_only = top_level_only
        if top_level_only and self._has_support_file():
            raise TypeError("a support file cannot judge the top graph alone; give an OperatorSupportBase")

    @cached_property
    def dependency_viewer(self) -> Any:
        """PyTorch's table of each node's descendants. It is made on first use, and fxpart does not use it."""
        return upstream._DependencyViewer(self.graph_module)

    def propose_partitions(self) -> list[upstream.Partition]:
        """The top graph's partitions, by first node.

        If a write must keep its place among nodes that no edge ties it to, this also calls `apply_schedule`.
        """
        result, has_orderings = self._split(self.operator_support if self._has_support_file() else self._predicate())
        if has_orderings:
            apply_schedule(result)
        return self._propose([region.nodes for region in result.partitions[: result.schedules[0].partitions]])

    def _split(self, support: Callable[[Node], object] | Config) -> tuple[Split[Node], bool]:
        """Also says whether the graph has orderings."""
        snapshot = converted(self.graph_module if self._program is None else self._program)
        return split(snapshot, support, connected=self.skip_horizontal_fusion), _native.has_orderings(snapshot)

    def _propose(self, groups: list[list[Node]]) -> list[upstream.Partition]:
        # PyTorch keeps each node's distance from the graph's end, and lists the furthest first.
        distance = {node: index for index, node in enumerate(reversed(self.graph_module.graph.nodes))}
        partitions: list[upstream.Partition] = []
        for nodes in groups:
            if self.allows_single_node_partition or self._is_several(nodes):
                partition = upstream.Partition(id=len(partitions))
                partition.nodes = {node: distance[node] for node in sorted(nodes, key=lambda node: -distance[node])}
                partitions.append(partition)
        return partitions

    def _has_support_file(self) -> bool:
        is_object = hasattr(self.operator_support, "is_node_supported")
        return not is_object and isinstance(self.operator_support, str | os.PathLike | Mapping)

    def _predicate(self) -> Callable[[Node], object]:
        ask, top = self._asker(), self.graph_module.graph
        return (lambda node: node.graph is not top or ask(node)) if self.top_level_only else ask

    def _asker(self) -> Callable[[Node], object]:
        # PyTorch's own method lists the submodules anew for each node, so only an override of it is called.
        hook: Any = getattr(self, "_is_node_supported", None)
        if getattr(hook, "__func__", hook) is not getattr(
            upstream.CapabilityBasedPartitioner, "_is_node_supported", None
        ):
            return hook  # type: ignore[no-any-return]
        support = self.operator_support
        if not hasattr(support, "is_node_supported"):
            if not callable(support):
                raise TypeError(
                    "operator_support must be an OperatorSupportBase, a file or a dictionary, "
                    f"not {type(support).__name__}"
                )
            return support  # type: ignore[no-any-return]

        @cache
        def submodules(graph: Graph) -> dict[str, torch.nn.Module]:
            is_top = graph is self.graph_module.graph or graph.owning_module is None
            return dict((self.graph_module if is_top else graph.owning_module).named_modules())

        return lambda node: support.is_node_supported(submodules(node.graph), node)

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
