"""What a graph costs, and where."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _native
from ._errors import QueryError
from ._graph import GraphLike, Nodes, converted, members
from ._options import Filter, N, Path, Source, check_count, encode_path, qualified_name, several
from ._pickling import HoldsNodes
from ._results import Report
from ._timing import Profile

__all__ = ["Breakdown", "BreakdownRow", "CallCost", "Cost", "CostGap", "FlopShare", "LiveTensor", "cost", "flop_share"]

Measure: TypeAlias = Literal["flops", "other", "weights", "activations", "time"]
Shapes: TypeAlias = Mapping[str, Sequence[int] | int]
Formulas: TypeAlias = Path | Mapping[Any, str | Mapping[str, str]]
"""A file, or for each operator the formula of its flops, or a dictionary with `flops` and `other`."""
Times: TypeAlias = Profile[N] | Mapping[N, float] | Mapping[str, float] | Path
"""A profile, seconds by node or by name, or a JSON file of those."""


@dataclass
class CallCost(HoldsNodes[N]):
    """What one call adds to a run. `flops`, `other_ops` and `activation_bytes` leave out the graphs that it runs."""

    node: N
    flops: int
    other_ops: int
    activation_bytes: int
    nested_flops: int
    weight_bytes: int
    live_bytes: int
    """The most that the results of its graph's calls hold while it runs."""
    unknown: list[str]
    """Which of `arithmetic`, `weights` and `activations` leave out something that is unknown."""


@dataclass
class CostGap(HoldsNodes[N]):
    """Calls of which some cost is missing from the totals.

    `kind` is `no_formula`, `data_dependent`, `unknown_shape`, `unknown_turns` or `hidden_weights`, and `subject` is the
    operator or the size.
    """

    kind: str
    subject: str
    nodes: list[N]


@dataclass
class LiveTensor(HoldsNodes[N]):
    """The storage that `node` made, which lives until `last_reader` has run."""

    node: N
    bytes: int
    last_reader: N
    shape: tuple[int, ...]


@dataclass
class BreakdownRow(HoldsNodes[N]):
    """The figures include the rows below, and `nodes` does not. State that several calls read counts once."""

    name: str
    detail: str
    """The module's class, the line's code, or the node's operator."""
    parent: int
    depth: int
    repeats: int
    nodes: list[N]
    calls: int
    flops: int
    other_ops: int
    weight_bytes: int
    activation_bytes: int
    seconds: float | None
    unknown: list[str]
    untimed_calls: int


@dataclass(repr=False)
class Breakdown(Report, HoldsNodes[N]):
    """Rows are depth first, the largest sibling first. The first holds all others."""

    by: str
    order: str
    rows: list[BreakdownRow[N]]


@dataclass(repr=False)
class Cost(Report, HoldsNodes[N]):
    """One run of a graph. If `is_lower_bound`, `gaps` say what the totals leave out."""

    flops: int
    """Two for each multiply-add of matrix products, convolutions and attention."""
    other_ops: int
    weight_bytes: int
    activation_bytes: int
    peak_bytes: int
    """The most that the results of calls hold at once. Inputs and state do not count."""
    peak_node: N | None
    peak_tensors: list[LiveTensor[N]]
    calls: list[CallCost[N]]
    is_lower_bound: bool
    gaps: list[CostGap[N]]
    sizes: dict[str, int]
    """The value that each symbolic size was given."""
    notes: list[str]
    breakdown: Breakdown[N]


@dataclass(repr=False)
class FlopShare(Report):
    """If `is_lower_bound`, some arithmetic is unknown, and either count may be more."""

    flops: int
    total_flops: int
    is_lower_bound: bool


class Counting(NamedTuple):
    shapes: dict[str, list[int]]
    formulas: bytes | str | None


def counting(shapes: Shapes | None, formulas: Formulas | None) -> Counting:
    sizes = {
        name: [operator.index(size) for size in (shape if isinstance(shape, Iterable) else [shape])]
        for name, shape in (shapes or {}).items()
    }
    for name, shape in sizes.items():
        for size in shape:
            check_count(size, f"a size of {name}")
    if not isinstance(formulas, Mapping):
        return Counting(sizes, None if formulas is None else encode_path(formulas))
    named: dict[str, object] = {text_of(op): formula for op, formula in formulas.items()}
    return Counting(sizes, json.dumps(named if "operators" in named else {"operators": named}))


def text_of(source: Source) -> str:
    return source if isinstance(source, str) else qualified_name(source)


def encode_times(times: Times[Any] | None) -> list[tuple[Any, float]] | bytes | None:
    if isinstance(times, Profile):
        return [(time.node, time.own_seconds) for time in times.nodes]
    if isinstance(times, Mapping):
        return [(node, float(seconds)) for node, seconds in times.items()]
    return None if times is None else encode_path(times)


def cost(
    graph: GraphLike[N],
    *,
    shapes: Shapes | None = None,
    formulas: Formulas | None = None,
    by: Literal["module", "source", "op", "line", "node"] | None = None,
    regions: Mapping[Any, Iterable[Nodes[N]]] | Iterable[Nodes[N]] | None = None,
    times: Times[N] | None = None,
    order: Measure | None = None,
    filter_fn: Filter[N] = None,
    fold_repeats: bool = True,
) -> Cost[N]:
    """Counts arithmetic, weights and memory from the recorded shapes, without running the graph.

    `shapes` counts a dynamic export at other sizes, as in `{"x": (8, 512)}`, and raises QueryError outside its ranges.
    The breakdown is by module, unless `by` says otherwise or `regions` are given: matches, partitions, or the result
    of `get_source_partitions`. `times` add measured seconds to it. `fold_repeats` gives like layers one row.
    """
    if by is not None and regions is not None:
        raise QueryError("give by or regions, not both")
    named = regions if isinstance(regions, Mapping) else {} if regions is None else {"regions": regions}
    groups = {
        text_of(name): [members(region, "each region") for region in several(group, "regions")]
        for name, group in named.items()
    }
    grouping = by or ("module" if regions is None else "region")
    request = counting(shapes, formulas)
    return _native.cost(
        converted(graph), request, grouping, order, filter_fn, encode_times(times), groups, fold_repeats
    )


def flop_share(
    graph: GraphLike[N], regions: Iterable[Nodes[N]], *, shapes: Shapes | None = None, formulas: Formulas | None = None
) -> FlopShare:
    """The flops in some regions, such as a split's partitions or a pattern's matches. Each call counts once."""
    nodes = [node for region in several(regions, "regions") for node in members(region, "each region")]
    return _native.flop_share(converted(graph), counting(shapes, formulas), nodes)
