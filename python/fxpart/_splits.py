"""In-place effects and backend splits."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._errors import warn
from ._graph import GraphLike, Nodes, converted, members
from ._options import Config, N, check_count, encode_config, several
from ._pickling import HoldsNodes
from ._results import Ordering, Region, Report

__all__ = [
    "Backend",
    "Conflict",
    "Effect",
    "Effects",
    "Fallback",
    "Mutation",
    "Schedule",
    "SideEffect",
    "Split",
    "Step",
    "Suggestion",
    "Violation",
    "effects",
    "split",
    "suggest_operators",
    "validate_partitions",
]

Support: TypeAlias = Callable[[N], object] | Config


@dataclass(frozen=True)
class Backend(HoldsNodes[N]):
    """One of several backends for `split`. Its options add to those of the call, and its `min_size` wins."""

    name: str
    support: Support[N]
    _: KW_ONLY
    keep_together: Sequence[Nodes[N]] = ()
    min_size: int | None = None
    connected: bool = False
    must_compute: bool = False
    tensor_boundaries: bool = False


@dataclass
class Effect(HoldsNodes[N]):
    """`node` writes `input`, or its result may alias it. `basis` says how that is known."""

    node: N
    input: N
    basis: str


@dataclass
class Mutation(HoldsNodes[N]):
    """An input, buffer or parameter that the graph may change in place."""

    input: N
    writers: list[N]


@dataclass
class SideEffect(HoldsNodes[N]):
    """A call that changes something that is no value. `kind` is `random`, `mode`, `collective` or `layer_state`."""

    node: N
    kind: str


@dataclass(repr=False)
class Effects(Report, HoldsNodes[N]):
    """What a graph's writes, views, draws and modes imply. `contradictions` are with the graph's signature."""

    writes: list[Effect[N]]
    aliases: list[Effect[N]]
    storage_groups: list[list[N]]
    orderings: list[Ordering[N]]
    mutations: list[Mutation[N]]
    contradictions: list[str]
    unknown_operators: list[str]
    side_effects: list[SideEffect[N]] = field(default_factory=list)


@dataclass
class Fallback(HoldsNodes[N]):
    """A call outside the partitions, and why."""

    node: N
    reason: str


@dataclass
class Conflict(HoldsNodes[N]):
    """Keep-together regions that cannot all stay whole, and the cycle that they would make."""

    regions: list[Region[N]]
    cycle: list[N]


@dataclass
class Step(HoldsNodes[N]):
    """A partition, by its index; or else None, and a call that fell back with its `getitem` nodes."""

    partition: int | None
    nodes: list[N]


@dataclass
class Schedule(HoldsNodes[N]):
    """How to run one subgraph. No split has fewer than `fewest` partitions, as the path `proof` shows."""

    subgraph: str
    partitions: int
    bytes: int
    order: list[Step[N]]
    fewest: int
    proof: list[N]
    unknown_sizes: int = 0


@dataclass(repr=False)
class Split(Report, HoldsNodes[N]):
    """Partitions and schedules come graph by graph, the top one first.

    `bytes` cross the partitions' boundaries, and so do `unknown_sizes` more values whose size is not known.
    """

    partitions: list[Region[N]]
    fallbacks: list[Fallback[N]]
    schedules: list[Schedule[N]]
    conflicts: list[Conflict[N]]
    delegated_calls: int
    bytes: int
    unknown_operators: list[str]
    unknown_sizes: int = 0
    backends: list[str] = field(default_factory=list)
    """Their names by priority, if `split` was given a list of them."""
    backend_of: list[str] = field(default_factory=list)
    """The name of each partition's backend, in that case."""


@dataclass
class Suggestion:
    """How many partitions there would be if the unsupported calls of `op` were supported, nested graphs included.

    If `counted` is false, counting would have taken too long, and `partitions` is merely the present number.
    """

    op: str
    calls: int
    partitions: int
    counted: bool = True


@dataclass
class Violation(HoldsNodes[N]):
    """Why some partitions, given by index, cannot run. `kind` is `membership`, `cycle` or `hazard`."""

    kind: str
    message: str
    partitions: list[int]
    nodes: list[N]
    hazards: list[Ordering[N]]


class SplitRequest(NamedTuple):
    support: Callable[[Any], object] | bytes | str
    keep_together: list[list[Any]]
    min_size: int | None
    connected: bool
    must_compute: bool
    tensor_boundaries: bool
    edge_names: bool = False
    refused: Sequence[tuple[Any, str]] = ()
    """Calls that fall back whatever `support` says, and why."""


def split_request(
    support: Support[N],
    keep_together: Iterable[Nodes[N]] = (),
    min_size: int | None = None,
    connected: bool = False,
    must_compute: bool = False,
    tensor_boundaries: bool = False,
) -> SplitRequest:
    if not callable(support) and not isinstance(support, str | os.PathLike | Mapping):
        raise TypeError(f"support must be a function of a node, a file or a dictionary, not {type(support).__name__}")
    return SplitRequest(
        support if callable(support) else encode_config(support),
        [members(region, "each of keep_together") for region in several(keep_together, "keep_together")],
        check_count(min_size, "min_size"),
        connected,
        must_compute,
        tensor_boundaries,
    )


def split_among(
    graph: GraphLike[N], requests: Sequence[tuple[str, SplitRequest]]
) -> tuple[Split[N], list[N], list[str]]:
    """The split for some named backends, the calls that their support files spell out, and the warnings."""
    return _native.split_among(converted(graph), requests)


def effects(graph: GraphLike[N]) -> Effects[N]:
    """What each call writes and aliases, and the orderings that follow although no edge shows them."""
    return _native.effects(converted(graph))


def split(
    graph: GraphLike[N],
    support: Support[N] | Sequence[Backend[N]],
    *,
    keep_together: Iterable[Nodes[N]] = (),
    min_size: int | None = None,
    connected: bool = False,
    must_compute: bool = False,
    tensor_boundaries: bool = False,
) -> Split[N]:
    """Cuts a graph into the fewest partitions that can each run as one step, and looks to move few bytes.

    `support` is asked once about each call other than a `getitem`; or it is a support file, or what one holds, such
    as `{"unsupported": ["aten.gelu"]}`; or it is a list of `Backend`s, each of which splits what the earlier ones
    leave. Each of `keep_together` stays in one partition or falls back whole. A partition of fewer than `min_size`
    calls falls back, and `connected` cuts each into its connected pieces. With `must_compute`, a partition of only
    Q/DQ, views, copies and sizes falls back. With `tensor_boundaries`, only tensors enter or leave one.
    """
    if isinstance(support, str | bytes) or not isinstance(support, Sequence):
        request = split_request(support, keep_together, min_size, connected, must_compute, tensor_boundaries)
        return _native.split(converted(graph), request)
    regions = several(keep_together, "keep_together")
    requests = []
    for backend in support:
        if not isinstance(backend, Backend) or not isinstance(backend.name, str):
            raise TypeError(
                "support must be a function of a node, a file, a dictionary or a list of "
                f"fxpart.Backend(name, support), not a list with {backend!r}"
            )
        request = split_request(
            backend.support,
            [*regions, *several(backend.keep_together, "keep_together")],
            min_size if backend.min_size is None else backend.min_size,
            connected or backend.connected,
            must_compute or backend.must_compute,
            tensor_boundaries or backend.tensor_boundaries,
        )
        requests.append((backend.name, request))
    result, _, warnings = split_among(graph, requests)
    for message in warnings:
        warn(message)
    return result


def suggest_operators(
    graph: GraphLike[N],
    support: Support[N],
    *,
    keep_together: Iterable[Nodes[N]] = (),
    min_size: int | None = None,
    connected: bool = False,
    must_compute: bool = False,
    tensor_boundaries: bool = False,
) -> list[Suggestion]:
    """Each unsupported operator, the one whose support would leave fewest partitions first. See `split`."""
    request = split_request(support, keep_together, min_size, connected, must_compute, tensor_boundaries)
    return _native.suggest_operators(converted(graph), request)


def validate_partitions(graph: GraphLike[N], partitions: Iterable[Nodes[N]]) -> list[Violation[N]]:
    """Why the partitions, from any partitioner, cannot each run as one step. Empty if they can."""
    given = [members(partition, "each of partitions") for partition in several(partitions, "partitions")]
    return _native.validate_partitions(converted(graph), given)
