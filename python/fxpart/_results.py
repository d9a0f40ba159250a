"""The answers, as plain data. Their nodes are of the graph that was asked: `fxpart.Node` or `torch.fx.Node`.

The library makes each from its fields in order, so a new field goes last.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic

from ._options import N


class Report:
    """`str()` gives the table that the command prints, and `repr()` counts what the lists hold."""

    _table: Callable[[], str]

    def __str__(self) -> str:
        return self._table().rstrip("\n") if hasattr(self, "_table") else repr(self)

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


@dataclass(frozen=True)
class State:
    """A `parameter`, `buffer`, `constant` or `attribute`, and its name in the model."""

    kind: str
    name: str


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
    """The state of one kind. Each name in the model counts once."""

    count: int
    bytes: int


@dataclass(repr=False)
class Summary(Report, Generic[N]):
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


@dataclass
class Region(Generic[N]):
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
    """A source that finds something. `kind` is `class`, `function`, `family` or `operator`."""

    source: str
    kind: str
    partitions: int


@dataclass
class RejectedChain(Generic[N]):
    """Connected partitions that are not fusible."""

    chain: tuple[SourcePartition[N], ...]
    reason: str


@dataclass(repr=False)
class Sequences(Report, Generic[N]):
    """Chains of partitions, by first partition, then by second, and so on."""

    matches: list[tuple[SourcePartition[N], ...]]
    rejected: list[RejectedChain[N]]


@dataclass
class Ordering(Generic[N]):
    """`before` must run before `after`, since `writer`, one of the two, writes the storage that the other reads."""

    before: N
    after: N
    writer: N
    storage: N


@dataclass(repr=False)
class Connectivity(Report, Generic[N]):
    """`path` shows why two sets are reachable, and `detour` why they are not mergeable."""

    direct: bool
    reachable: bool
    mergeable: bool
    path: list[N]
    detour: list[N]
    hazards: list[Ordering[N]]
    """The in-place orderings that a merge would break."""
    lifted: bool
    """Whether nested nodes were replaced by the calls that run them."""


@dataclass
class Match(Region[N]):
    """The matched calls. A capture that an optional part left unbound is absent."""

    captures: dict[str, N]


@dataclass
class Miss(Generic[N]):
    """An attempt that started at `anchor`, and failed at `node` with the calls `matched` so far."""

    anchor: N
    node: N
    reason: str
    matched: list[N]


@dataclass(repr=False)
class Matches(Report, Generic[N]):
    """Matches by first node; if there is none, the attempts that got furthest. `notes` are on the pattern's names."""

    matches: list[Match[N]]
    nearest_misses: list[Miss[N]]
    notes: list[str]


@dataclass(repr=False)
class Explanation(Report, Generic[N]):
    """One of the two is set."""

    match: Match[N] | None
    miss: Miss[N] | None


@dataclass
class Weight(Generic[N]):
    """What a match reads, and the state behind it past any dequantize, view and cast; None if it is computed."""

    node: N
    state: N | None


@dataclass
class QuantMatch(Match[N]):
    """A match of the preset's pattern of that name, with the role of each tensor that it reads."""

    pattern: str
    activations: list[N]
    weights: list[Weight[N]]
    biases: list[Weight[N]]
    shares_qparams: bool


@dataclass
class Unquantized(Generic[N]):
    """A node that stays in float, and why."""

    node: N
    reason: str


@dataclass(repr=False)
class QuantReport(Report, Generic[N]):
    """What a quantizer would annotate. Clusters and islands are those of a graph that is quantized already."""

    matches: list[QuantMatch[N]]
    passed_through: list[N]
    unquantized: list[Unquantized[N]]
    computing_nodes: int
    quantized_weight_bytes: int
    weight_bytes: int
    shared_qparams: list[list[N]]
    quantized_clusters: list[Region[N]]
    float_islands: list[Region[N]]


@dataclass
class Effect(Generic[N]):
    """`node` writes `input`, or its result may alias it. `basis` says how that is known."""

    node: N
    input: N
    basis: str


@dataclass
class Mutation(Generic[N]):
    """An input, buffer or parameter that the graph may change in place."""

    input: N
    writers: list[N]


@dataclass(repr=False)
class Effects(Report, Generic[N]):
    """What a graph's in-place operators and views imply. `contradictions` are with the graph's signature."""

    writes: list[Effect[N]]
    aliases: list[Effect[N]]
    storage_groups: list[list[N]]
    orderings: list[Ordering[N]]
    mutations: list[Mutation[N]]
    contradictions: list[str]
    unknown_operators: list[str]


@dataclass
class Fallback(Generic[N]):
    """A call outside the partitions, and why."""

    node: N
    reason: str


@dataclass
class Conflict(Generic[N]):
    """Keep-together regions that cannot all stay whole, and the cycle that they would make."""

    regions: list[Region[N]]
    cycle: list[N]


@dataclass
class Step(Generic[N]):
    """A partition, by its index; or else None, and a call that fell back with its `getitem` nodes."""

    partition: int | None
    nodes: list[N]


@dataclass
class Schedule(Generic[N]):
    """How to run one subgraph. No split has fewer than `fewest` partitions, as the path `proof` shows."""

    subgraph: str
    partitions: int
    bytes: int
    order: list[Step[N]]
    fewest: int
    proof: list[N]


@dataclass(repr=False)
class Split(Report, Generic[N]):
    """Partitions and schedules come graph by graph, the top one first. `bytes` cross the partitions' boundaries."""

    partitions: list[Region[N]]
    fallbacks: list[Fallback[N]]
    schedules: list[Schedule[N]]
    conflicts: list[Conflict[N]]
    delegated_calls: int
    bytes: int
    unknown_operators: list[str]


@dataclass
class Suggestion:
    """How many partitions there would be if the unsupported calls of `op` were supported."""

    op: str
    calls: int
    partitions: int


@dataclass
class Violation(Generic[N]):
    """Why some partitions, given by index, cannot run. `kind` is `membership`, `cycle` or `hazard`."""

    kind: str
    message: str
    partitions: list[int]
    nodes: list[N]
    hazards: list[Ordering[N]]


@dataclass
class Site(Generic[N]):
    """A line of model code, and the nodes that it made."""

    file: str
    line: int
    function: str
    code: str
    nodes: list[N]


@dataclass(repr=False)
class Sites(Report, Generic[N]):
    """Each node that was given is in exactly one of these. The site with most nodes is first."""

    sites: list[Site[N]]
    no_stack: list[N]
    framework_only: list[N]


@dataclass
class Change:
    """One way in which calls differ. `calls` has each one's first node before and after, or None."""

    kind: str
    source: str
    subject: str
    before: str
    after: str
    calls: list[tuple[Any, Any]]


@dataclass(repr=False)
class Diff(Report):
    """No changes if the graphs are alike."""

    changes: list[Change]
