"""Source partitions, chains of them, regions and connectivity."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from . import _native
from ._errors import QueryError
from ._graph import Converted, GraphLike, Node, Nodes, converted, describe, members, unwrapped
from ._options import Context, Filter, ModuleSelection, N, Source, by_text, several
from ._results import Connectivity, Region, Sequences, SourceCount, SourcePartitions

__all__ = [
    "ancestors",
    "check_subgraphs_connected",
    "connectivity",
    "descendants",
    "find_sequential_partitions",
    "get_source_partitions",
    "list_sources",
    "make_region",
]

Compat: TypeAlias = Literal["2.4", "2.14"] | None


def _screened(steps: list[dict[str, Source]], filter_fn: object) -> list[str] | None:
    """The sources to convert a live graph for. A ModuleSelection warns of names that no node has, so it needs all."""
    return None if isinstance(filter_fn, ModuleSelection) else [text for step in steps for text in step]


def get_source_partitions(
    graph: GraphLike[N], wanted_sources: Iterable[Source], filter_fn: Filter[N] = None, *, compat: Compat = None
) -> SourcePartitions[N]:
    """Finds every call of the wanted classes, functions, families and operators, in nested graphs too.

    The result is keyed by the objects asked for, and a call that several of them name goes to the most exact. A
    partition is kept only if all its nodes pass `filter_fn`. `compat` gives that PyTorch's own answer instead.
    """
    sources = several(wanted_sources, "wanted_sources")
    wanted = by_text(sources, "wanted_sources")
    if compat is None and not isinstance(unwrapped(graph), Converted) and (filter_fn is None or callable(filter_fn)):
        found = _native.live_source_partitions(describe(graph, False), Context(), wanted, filter_fn)
        return SourcePartitions(found, sources)
    asked = converted(graph, is_full=False, compat=compat, wanted=_screened([wanted], filter_fn))
    found = _native.get_source_partitions(asked, wanted, filter_fn, compat)
    return SourcePartitions(found, sources)


def list_sources(graph: GraphLike[N], filter_fn: Filter[N] = None, *, compat: Compat = None) -> list[SourceCount]:
    """The sources that `get_source_partitions` finds something for, with the same filter: by kind, then by name."""
    return _native.list_sources(converted(graph, is_full=False, compat=compat), filter_fn, compat)


def check_subgraphs_connected(subgraph1: Region[Any], subgraph2: Region[Any]) -> bool:
    """Whether a node of `subgraph2` reads a node of `subgraph1`. One way only. It takes PyTorch's partitions too."""
    if (feeds := _native.live_nodes_feed(subgraph1.nodes, subgraph2.nodes)) is not None:
        return feeds
    return _feeds(subgraph1.nodes, subgraph2.nodes)


def _feeds(first: list[Any], second: list[Any]) -> bool:
    for nodes, others in ((first, second), (second, first)):
        if nodes and isinstance(start := next(iter(nodes)), Node):
            for other in others:
                start.graph._index_of(other)
    # Live nodes know their users, and converting a graph for so small a question would be slow.
    readers = set(second)
    return any(not readers.isdisjoint(node.users) for node in first)


def find_sequential_partitions(
    graph: GraphLike[N],
    sources: Iterable[Source | list[Source]],
    filter_fn: Filter[N] = None,
    *,
    fusible: bool = False,
    through_qdq: bool = False,
    through_views: bool = False,
    non_overlapping: bool = False,
    compat: Compat = None,
) -> Sequences[N]:
    """The chains of disjoint partitions that come from `sources` in order, each directly connected to the next.

    A source may repeat, and a list stands for any of its sources. In a `fusible` chain each partition but the last
    is read by the next alone, and no read moves across an in-place write. `non_overlapping` skips a chain that
    shares a node with an earlier one. `compat` chains that PyTorch's own partitions, and takes none of the flags.
    """
    steps = [by_text(s if isinstance(s, list | tuple) else [s], "a step") for s in several(sources, "sources")]
    flags = {
        "fusible": fusible,
        "through_qdq": through_qdq,
        "through_views": through_views,
        "non_overlapping": non_overlapping,
    }
    if compat is not None and any(flags.values()):
        raise QueryError(
            f"compat gives torchao's own answer, to which {max(flags, key=flags.__getitem__)} cannot apply"
        )
    # These options look at the nodes between and around the partitions.
    wanted = None if fusible or through_qdq or through_views else _screened(steps, filter_fn)
    asked = converted(graph, is_full=fusible or through_views, compat=compat, wanted=wanted)
    return _native.find_sequential_partitions(asked, steps, filter_fn, compat, flags)


def make_region(graph: GraphLike[N], nodes: Nodes[N]) -> Region[N]:
    """Some calls of one subgraph, in any order, with their boundary."""
    return _native.make_region(converted(graph, is_full=False), members(nodes, "nodes"))


def connectivity(graph: GraphLike[N], first: Nodes[N], second: Nodes[N]) -> Connectivity[N]:
    """Whether `first` is directly connected to `second`, reaches it, and can merge with it, with the evidence."""
    return _native.connectivity(converted(graph), members(first, "first"), members(second, "second"))


def ancestors(graph: GraphLike[N], nodes: Nodes[N]) -> list[N]:
    """The nodes from which a path of one edge or more leads to one of `nodes`, in graph order."""
    return _native.ancestors(converted(graph, is_full=False), members(nodes, "nodes"))


def descendants(graph: GraphLike[N], nodes: Nodes[N]) -> list[N]:
    """The nodes to which a path of one edge or more leads from one of `nodes`, in graph order."""
    return _native.descendants(converted(graph, is_full=False), members(nodes, "nodes"))
