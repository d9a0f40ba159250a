"""Measured time, from the Chrome traces of `torch.profiler`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from . import _native
from ._graph import GraphLike, converted
from ._options import (
    Config,
    N,
    Path,
    Source,
    check_count,
    encode_path,
    is_operator,
    make_context,
    qualified_name,
    several,
)
from ._pickling import HoldsNodes
from ._results import Report

__all__ = [
    "NodeTime",
    "Profile",
    "Timeline",
    "TimelineFrame",
    "TimelineSite",
    "TimelineStack",
    "TimelineTotal",
    "UnplacedTime",
    "profile",
    "timeline",
]


@dataclass
class NodeTime(HoldsNodes[N]):
    """Each time is a mean over the runs, in which a run that did not reach the call counts as 0."""

    node: N
    seconds: float
    """With the graphs that a higher-order call runs. It is `host_seconds` or `device_seconds`."""
    own_seconds: float
    """Without those graphs. These sum to the profile's `placed_seconds`."""
    host_seconds: float
    device_seconds: float
    events: int
    """Its own operator events, in all the runs."""


@dataclass
class UnplacedTime:
    """The outermost events of one operator that belong to no run. `seconds` is their sum over the number of runs."""

    name: str
    events: int
    seconds: float


@dataclass(repr=False)
class Profile(Report, HoldsNodes[N]):
    """The times of a trace, laid onto a graph. Nodes are in graph order, and times are for one run."""

    nodes: list[NodeTime[N]]
    without_events: list[N]
    """Their time is unknown. `getitem` and Python's arithmetic on sizes never have an event, and are not listed."""
    unplaced: list[UnplacedTime]
    runs: int
    placed_seconds: float
    unplaced_seconds: float
    is_device_time: bool
    """Whether the calls launched work on a device. Times are then those of that work."""
    aligned_by: str
    """`names`, `markers`, `shapes` or `order`."""
    notes: list[str]


@dataclass
class TimelineTotal:
    """Some runs of the operators, with the sums of their times on the host and on devices."""

    count: int
    seconds: float
    device_seconds: float


@dataclass
class TimelineFrame:
    """For a function that was called while recording, `line` is where it is defined."""

    file: str
    line: int
    function: str


@dataclass
class TimelineStack(TimelineTotal):
    """One way in which a site was reached, outermost frame first."""

    frames: list[TimelineFrame]


@dataclass
class TimelineSite(TimelineTotal, TimelineFrame):
    """A frame of model code, and the runs that it made."""

    stacks: list[TimelineStack]


@dataclass(repr=False)
class Timeline(Report):
    """Each run is in exactly one of these. The most frequent site is first."""

    sites: list[TimelineSite]
    no_stack: TimelineTotal
    framework_only: TimelineTotal
    notes: list[str]


def profile(graph: GraphLike[N], trace: Path, *, warmup: int = 0) -> Profile[N]:
    """Finds the graph's runs in a trace, plain or gzipped, and leaves out the first `warmup` of each thread.

    Raises InputError if the trace is broken, or holds no whole run, as that of another model does not.
    """
    check_count(warmup, "warmup")
    return _native.profile(converted(graph), encode_path(trace), warmup)


def timeline(trace: Path, operators: Iterable[Source], *, rules: Config | None = None) -> Timeline:
    """Counts and times where these operators follow one another on a thread, by the model code that ran the first.

    A bare name such as `"mul"`, or a function, stands for its family; `"aten.mul"` and `torch.ops.aten.mul` are exact.
    The `frames` of `rules` say what else is framework.
    """
    names = [wanted if isinstance(wanted, str) else operator_name(wanted) for wanted in several(operators, "operators")]
    return _native.timeline(encode_path(trace), names, make_context(rules, (), None))


def operator_name(function: object) -> str:
    name = qualified_name(function)
    return name if is_operator(name) else name.rpartition(".")[2]
