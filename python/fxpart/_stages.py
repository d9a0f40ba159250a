"""Balanced stages for a pipeline."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native
from ._costs import Formulas, Measure, Shapes, Times, counting, encode_times
from ._graph import GraphLike, Nodes, converted, members
from ._options import N, check_count, several
from ._pickling import HoldsNodes
from ._results import Region, Report

__all__ = ["Stage", "Stages", "stages"]


@dataclass
class Stage(Region[N]):
    """`cost` is in flops, bytes or seconds, as the stages were balanced, and includes transfers."""

    cost: float
    flops: int
    weight_bytes: int
    bytes_in: int
    bytes_out: int
    split_point: str
    """If cuts are at modules, the path of the one with which it begins. Empty for the first stage."""


@dataclass(repr=False)
class Stages(Report, HoldsNodes[N]):
    """Stages in the order in which they run. If none fit under `max_bytes`, there are none and `reason` says why."""

    stages: list[Stage[N]]
    balance: str
    bottleneck: float
    """The cost of the dearest stage."""
    lower_bound: float
    """No cut under the same options has a smaller bottleneck."""
    fewest: int
    """With `max_bytes`, no fewer stages can fit."""
    reason: str
    notes: list[str]

    @property
    def split_points(self) -> list[str]:
        """The modules for `SplitPoint.BEGINNING` in `torch.distributed.pipelining`, if cuts are at modules."""
        return [stage.split_point for stage in self.stages if stage.split_point]


class StageRequest(NamedTuple):
    stages: int | None
    max_bytes: int | None
    balance: str | None
    times: list[tuple[Any, float]] | bytes | None
    flops_per_second: float | None
    bandwidth: float | None
    keep_together: list[list[Any]]
    at_modules: bool
    module_globs: list[str]


def stages(
    graph: GraphLike[N],
    count: int | None = None,
    *,
    max_bytes: int | None = None,
    balance: Measure | None = None,
    times: Times[N] | None = None,
    flops_per_second: float | None = None,
    bandwidth: float | None = None,
    keep_together: Iterable[Nodes[N]] = (),
    at_modules: bool | Iterable[str] = False,
    shapes: Shapes | None = None,
    formulas: Formulas | None = None,
) -> Stages[N]:
    """Cuts the top graph into at most `count` stages, or as few as hold `max_bytes` of weights each.

    The dearest stage is made as cheap as can be found: by time if there are `times` or `flops_per_second`, and else by
    flops. With a `bandwidth` in bytes a second, a stage also pays for what it takes and gives. `at_modules` cuts only
    where a module begins, and may list globs for the modules, such as `["layers.*"]`.
    """
    request = StageRequest(
        check_count(count, "count"),
        check_count(max_bytes, "max_bytes"),
        balance,
        encode_times(times),
        None if flops_per_second is None else float(flops_per_second),
        None if bandwidth is None else float(bandwidth),
        [members(region, "each of keep_together") for region in several(keep_together, "keep_together")],
        at_modules is True,
        [] if isinstance(at_modules, bool) else several(at_modules, "at_modules"),
    )
    return _native.stages(converted(graph), counting(shapes, formulas), request)
