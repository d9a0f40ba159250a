"""What the answers share, and the answers about graphs and sources. Other answers stand beside their functions.

An answer is plain data, and its nodes are of the graph that was asked: `fxpart.Node` or `torch.fx.Node`. The library
passes its fields by keyword, under the names that `fields::describe` gives them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ._options import N
from ._pickling import HoldsNodes

__all__ = [
    "Connectivity",
    "Literal",
    "Ordering",
    "Provenance",
    "Region",
    "RejectedChain",
    "Sequences",
    "SourceCount",
    "SourcePartition",
    "SourcePartitions",
    "State",
    "StateTotal",
    "Summary",
    "Value",
]


class Report:
    """`str()` gives the table that the command prints, and `repr()` counts what the lists hold."""

    _table: Callable[[], str]

    def __str__(self) -> str:
        return self._table().rstrip("\n") if hasattr(self, "_table") else repr(self)

    def __getstate__(self) -> dict[str, Any]:
        # The library prints the table on demand, from a result that it holds. A copy gets the text.
        return vars(self) | ({"_table": partial(str, self._table())} if hasattr(self, "_table") else {})

    def __repr__(self) -> str:
        def brief(value: object) -> str:
            return f"<{len(value)}>" if isinstance(value, list) and len(value) > 3 else repr(value)

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items() if name != "_table")
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True)
class Literal:
    """A constant that is no number or string, as Python prints it: `torch.float32`, `cpu`."""

    text: str


@dataclass(frozen=True)
class Value:
    """The result of a node. `kind` is `tensor`, `size`, `scalar`, `object` or `unknown`; a symbolic size is text."""

    kind: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None
    bytes: int
    bytes_known: bool = field(default=True, compare=False)
    """False if a size depends on data or is not recorded. `bytes` is then 0."""
    expression: str | None = field(default=None, compare=False)
    """What a size or a symbolic scalar equals, such as `2*s0`."""
    is_subclass: bool = field(default=False, compare=False)
    """Whether it is a tensor subclass. `bytes` are then those of its inner tensors."""


@dataclass(frozen=True)
class State:
    """A `parameter`, `buffer`, `constant` or `attribute`, and its name in the model."""

    kind: str
    name: str
    tied_to: str | None = field(default=None, compare=False)
    """An earlier name of the same stored tensor."""


@dataclass
class Provenance:
    """What a file says about its graph. Text is empty where it says nothing."""

    format: str
    model: str
    torch_version: str
    schema_version: str
    dialect: str


@dataclass
class StateTotal:
    """The state of one kind. Tied names count once."""

    count: int
    bytes: int
    unknown: int = field(default=0, compare=False)
    """How many have an unknown size, and are missing from `bytes`."""


@dataclass(repr=False)
class Summary(Report, HoldsNodes[N]):
    """Counts include nested graphs. `metadata` says how many calls carry each key."""

    provenance: Provenance
    graphs: int
    nodes: int
    calls: int
    operators: int
    inputs: list[N]
    outputs: list[N]
    state: dict[str, StateTotal]
    metadata: dict[str, int]
    ranges: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)
    """The least and the greatest value of each dynamic size. An open end is None."""
    loss: N | None = None
    gradients: dict[str, N] = field(default_factory=dict)
    """The outputs of a training graph, by the parameter or input whose gradient each is."""
    tied: dict[str, str] = field(default_factory=dict)
    """For each later name of a tied weight, its first name."""
    notes: list[str] = field(default_factory=list)


@dataclass
class Region(HoldsNodes[N]):
    """Some calls of one graph, and their boundary."""

    nodes: list[N]
    """The members, in graph order: calls only, `getitem` included."""
    input_nodes: list[N]
    """What they read from outside, other than state and nested graphs, by first use."""
    output_nodes: list[N]
    """The members that a node outside reads, in graph order."""
    params: list[N]
    """The parameters, buffers and constants that they read, by first use."""


@dataclass(init=False)
class SourcePartition(Region[N]):
    """The nodes that one call of a module or function left in one graph. It is made as PyTorch's is."""

    source: Any
    """The object or text that was asked for."""
    module_path: str
    """The module that was called, or the one in which the function was."""
    call_index: int
    """Which of this source's calls at `module_path` it is, from 0."""
    call_id: int = field(repr=False)
    """Numbers the calls of one result. A call that spans graphs has a partition in each, all with its number."""

    def __init__(
        self,
        nodes: list[N],
        source: Any,
        input_nodes: list[N] | None = None,
        output_nodes: list[N] | None = None,
        params: list[N] | None = None,
        module_path: str = "",
        call_index: int = 0,
        call_id: int = 0,
    ) -> None:
        self.nodes = nodes
        self.source = source
        self.input_nodes = [] if input_nodes is None else input_nodes
        self.output_nodes = [] if output_nodes is None else output_nodes
        self.params = [] if params is None else params
        self.module_path = module_path
        self.call_index = call_index
        self.call_id = call_id


class SourcePartitions(dict[Any, list[SourcePartition[N]]]):
    """Partitions by source. As in PyTorch, a source without any is no key; but looking it up gives `[]`."""

    def __init__(self, found: Any = (), wanted: Iterable[object] = ()) -> None:
        super().__init__(found)
        self._wanted = list(wanted)

    def __missing__(self, source: object) -> list[SourcePartition[N]]:
        if source not in self._wanted:
            raise KeyError(source)
        return []


@dataclass
class SourceCount:
    """A source that finds something. `kind` is `class`, `function`, `family` or `operator`.

    `calls` is less than `partitions` if a call spans graphs.
    """

    source: str
    kind: str
    partitions: int
    calls: int = field(default=0, compare=False)


@dataclass
class RejectedChain(HoldsNodes[N]):
    """Connected partitions that are not fusible."""

    chain: tuple[SourcePartition[N], ...]
    reason: str


@dataclass(repr=False)
class Sequences(Report, HoldsNodes[N]):
    """Chains of partitions, by first partition, then by second, and so on."""

    matches: list[tuple[SourcePartition[N], ...]]
    rejected: list[RejectedChain[N]]


@dataclass
class Ordering(HoldsNodes[N]):
    """`before` must run before `after`, because of what `writer`, one of the two, does."""

    before: N
    after: N
    writer: N
    storage: N
    """The first node whose value lives in the written storage. For the other kinds, it is `writer`."""
    kind: str = "storage"
    """`storage`, if one writes what the other reads; or else the kind of a `SideEffect`."""


@dataclass(repr=False)
class Connectivity(Report, HoldsNodes[N]):
    """`path` shows why two sets are reachable, and `detour` why they are not mergeable."""

    direct: bool
    reachable: bool
    mergeable: bool
    path: list[N]
    detour: list[N]
    hazards: list[Ordering[N]]
    """The orderings that a merge would break."""
    lifted: bool
    """Whether nested nodes were replaced by the calls that run them."""
