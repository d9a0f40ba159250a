"""The import for a pass that was written against PyTorch or torchao: their signatures, and their answers.

Source partitions and chains are those of PyTorch 2.13 to 2.15, faults included. `fxpart.fx` has the same names with
fxpart's own answers, for new passes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

try:
    from torch.fx import Graph, GraphModule, Node
except ModuleNotFoundError as error:
    error.add_note("fxpart.compat works on live graphs and needs PyTorch; fxpart.load reads files without it")
    raise
from torch.fx.passes.infra.partitioner import Partition
from torch.fx.passes.operator_support import OperatorSupportBase
from torch.fx.passes.utils.source_matcher_utils import SourcePartition

from . import fx
from ._errors import QueryError, warn
from ._live import traced_module_classes
from ._options import Source, several
from ._sources import check_subgraphs_connected
from ._splits import Split

__all__ = [
    "CapabilityBasedPartitioner",
    "Partition",
    "SourcePartition",
    "check_subgraphs_connected",
    "find_sequential_partitions",
    "get_source_partitions",
]


def get_source_partitions(
    graph: Graph, wanted_sources: Iterable[Source], filter_fn: Callable[[Node], object] | None = None
) -> dict[Any, list[SourcePartition]]:
    """PyTorch's partitions, with its boundaries: a lifted weight is among `input_nodes` or `nodes`."""
    wanted = several(wanted_sources, "wanted_sources")
    # Where the metadata holds a class and not its name, PyTorch takes a subclass for the first base that is wanted.
    bases = [source for source in wanted if isinstance(source, type)]
    base_of = {
        traced: base
        for traced in (traced_module_classes(graph) if bases and isinstance(graph, Graph) else ())
        if (base := next((base for base in bases if issubclass(traced, base)), traced)) is not traced
    }
    found = dict(fx.get_source_partitions(graph, [*wanted, *base_of], filter_fn, compat="2.14"))
    return _under_bases(graph, found, base_of) if base_of else found


def _under_bases(
    graph: Graph, found: dict[Any, list[SourcePartition]], base_of: dict[type, type]
) -> dict[Any, list[SourcePartition]]:
    merged: dict[Any, list[SourcePartition]] = {}
    for source, partitions in found.items():
        merged.setdefault(base_of.get(source, source), []).extend(partitions)
    position = {node: index for index, node in enumerate(graph.nodes)}
    for source, partitions in merged.items():
        partitions.sort(key=lambda partition: position[partition.nodes[0]])
        for partition in partitions:
            partition.source = source
    return merged


def find_sequential_partitions(
    gm: GraphModule,
    partition_types: Iterable[Source],
    include_functional_equivalent: bool = True,
    filter_fn: Callable[[Node], object] | None = None,
) -> list[tuple[SourcePartition, ...]]:
    """torchao's chains. As there, the flag is ignored, and a repeated type is a ValueError."""
    chains = fx.find_sequential_partitions(gm, partition_types, include_functional_equivalent, filter_fn, compat="2.14")
    steps = [list(dict.fromkeys(partition.source for partition in step)) for step in zip(*chains, strict=True)]
    if all(len(sources) == 1 for sources in steps):
        return chains
    # Where a step finds equivalent types, such as nn.ReLU and F.relu, torchao lists all of one before the next.
    rank = {source: index for sources in steps for index, source in enumerate(get_source_partitions(gm.graph, sources))}
    position = {node: index for index, node in enumerate(gm.graph.nodes)}
    return sorted(chains, key=lambda chain: [(rank[part.source], position[part.nodes[0]]) for part in chain])


class CapabilityBasedPartitioner(fx.CapabilityBasedPartitioner):
    """Keeps to PyTorch's contract, but groups the calls by fxpart's split, so into as few partitions as can be.

    `operator_support` is asked about the top graph only, its placeholders and attributes included, and
    `propose_partitions` leaves the graph as it is.
    """

    def __init__(
        self,
        graph_module: GraphModule,
        operator_support: OperatorSupportBase,
        allows_single_node_partition: bool = False,
        non_compute_ops: Sequence[str] | None = None,
        allowed_single_node_partition_ops: Sequence[str] | None = None,
        skip_horizontal_fusion: bool = False,
    ) -> None:
        super().__init__(
            graph_module,
            operator_support,
            allows_single_node_partition,
            non_compute_ops,
            allowed_single_node_partition_ops,
            skip_horizontal_fusion,
            top_level_only=True,
        )
        self._unapplied: Split[Node] | None = None

    def propose_partitions(self) -> list[Partition]:
        """By first call. A supported placeholder or attribute joins the partition that reads it first."""
        is_supported = self._predicate()
        result, has_orderings = self._split(is_supported)
        self._unapplied = result if has_orderings else None
        schedule = result.schedules[0]
        groups = [list(region.nodes) for region in result.partitions[: schedule.partitions]]
        seen: set[Node] = set()
        for step in schedule.order:
            for value in (value for node in step.nodes for value in node.all_input_nodes):
                # Were an earlier step to read it, the partition could not hand it over in time.
                is_new = value.op in ("placeholder", "get_attr") and value not in seen
                if is_new and step.partition is not None and is_supported(value):
                    groups[step.partition].append(value)
                seen.add(value)
        return self._propose(groups)

    def fuse_partitions(self, partitions: list[Partition], *args: Any, **kwargs: Any) -> GraphModule:
        """First moves the calls into a safe order, if a write must keep its place among them."""
        if self._unapplied is not None:
            try:
                fx.apply_schedule(self._unapplied)
            except QueryError:
                warn("the graph's calls have changed since propose_partitions, so fusing may reorder its writes")
            self._unapplied = None
        return super().fuse_partitions(partitions, *args, **kwargs)

    def _is_several(self, nodes: list[Node]) -> bool:
        return super()._is_several([node for node in nodes if node.op == "call_function"])
