"""The base of the answers that hold nodes, which says plainly when live ones cannot be pickled."""

from __future__ import annotations

import copy
import pickle
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, SupportsIndex

from ._options import N


class HoldsNodes(Generic[N]):
    """An answer with nodes. Those of an `fxpart.Graph` are pickled with it, and live ones only if PyTorch can."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        reduced = super().__reduce_ex__(protocol)
        graphs = dict.fromkeys(_live_graphs(vars(self))) if "torch.fx" in sys.modules else {}
        if not graphs or isinstance(reduced, str):
            return reduced
        # The pickler meets each graph's trial once, and before any of its nodes.
        trials = [_trials.setdefault(graph, _Trial(graph)) for graph in graphs]
        make, arguments, *rest = reduced
        return (_make_after, (trials, make, arguments), *rest)


def _live_graphs(value: object) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _live_graphs(item)
    elif isinstance(value, sys.modules["torch.fx"].Node):
        yield value.graph


def _make_after(trials: object, make: Callable[..., object], arguments: tuple[object, ...]) -> object:
    return make(*arguments)


class _Trial:
    """Tries a live graph's nodes first. PyTorch fails on those of a long or exported graph, and does not say why."""

    def __init__(self, graph: Any) -> None:
        self._graph = weakref.ref(graph)

    def _attempt(self, action: Callable[[Any], object], done: str) -> None:
        graph: Any = self._graph()
        try:
            action(next(iter(graph.nodes), None))
        except Exception as error:
            raise TypeError(
                f"this answer holds torch.fx.Nodes that cannot be {done}; keep their names, "
                "or ask an fxpart.Graph, which fxpart.save and fxpart.load make of a live graph"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        self._attempt(pickle.dumps, "pickled")
        return tuple, ()

    def __deepcopy__(self, memo: object) -> tuple[()]:
        self._attempt(copy.deepcopy, "copied")
        return ()


_trials: weakref.WeakKeyDictionary[Any, _Trial] = weakref.WeakKeyDictionary()
