"""The base of the answers that hold nodes, which says plainly when live ones cannot be pickled."""

from __future__ import annotations

import copy
import pickle
import sys
import weakref
from collections.abc import Callable
from typing import Any, Generic, SupportsIndex

from ._options import N


class HoldsNodes(Generic[N]):
    """An answer with nodes. Those of an `fxpart.Graph` are pickled with it, and live ones only if PyTorch can."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        reduced = super().__reduce_ex__(protocol)
        node = _first_live_node(list(vars(self).values())) if "torch.fx" in sys.modules else None
        if node is None or isinstance(reduced, str):
            return reduced
        # The pickler meets each graph's trial once, and before any of its nodes.
        trial = _trials.get(node.graph) or _trials.setdefault(node.graph, _Trial(node.graph))
        make, arguments, *rest = reduced
        return (_make_after, (trial, make, arguments), *rest)


def _first_live_node(value: object) -> Any:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return next(filter(None, map(_first_live_node, value)), None)
    return value if isinstance(value, sys.modules["torch.fx"].Node) else None


def _make_after(trial: object, make: Callable[..., object], arguments: tuple[object, ...]) -> object:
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
