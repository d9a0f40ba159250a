"""The drafts of a rewrite: from the calls that the library planned, or from tracing a Python function."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node, Proxy
from torch.fx.proxy import GraphAppendingTracer

from ._errors import QueryError
from ._live import describe_constant
from ._live_draft import Draft, Refusal
from ._live_hazards import Hazards
from ._live_owner import Owner
from ._matches import Match
from ._results import Literal


def constant(literal: Literal, members: list[Node]) -> object:
    """The library has only the text of such a constant. The match holds the object, unless an expression wrote it."""
    held: list[object] = []
    for node in members:
        _collect(node.args, held)
        _collect(node.kwargs, held)
    for candidate in held:
        if not isinstance(candidate, Node | str | int | float) and describe_constant(candidate) == literal.text:
            return candidate
    named = getattr(torch, literal.text.removeprefix("torch."), None)
    if isinstance(named, torch.dtype | torch.layout | torch.memory_format):
        return named
    for parse in (complex, torch.device):
        with contextlib.suppress(ValueError, RuntimeError):
            return parse(literal.text)
    raise Refusal(f"{literal.text} is no constant of PyTorch's")


def _collect(argument: object, held: list[object]) -> None:
    if isinstance(argument, dict | list | tuple):
        for item in argument.values() if isinstance(argument, dict) else argument:
            _collect(item, held)
    else:
        held.append(argument)


def _translated(argument: object, leaf: Callable[[Any], object], members: list[Node]) -> Any:
    """An argument of the library's, with PyTorch's constants. `leaf` gets each node, and each index of a call."""
    if isinstance(argument, list):
        return [_translated(item, leaf, members) for item in argument]
    if isinstance(argument, dict):
        return {key: _translated(item, leaf, members) for key, item in argument.items()}
    if isinstance(argument, Literal):
        return constant(argument, members)
    return leaf(argument) if isinstance(argument, Node | tuple) else argument


def draft_of_calls(calls: list[tuple[str, list[Any], dict[str, Any]]], results: list[Any], members: list[Node]) -> Draft:
    """The draft of the calls that the library planned for an expression."""
    draft = Draft()
    made: list[Node] = []

    def leaf(given: Any) -> object:
        return made[given[0]] if isinstance(given, tuple) else draft.read(given)

    for name, args, kwargs in calls:
        try:
            target = operator.getitem if name == "operator.getitem" else operator.attrgetter(name)(torch.ops)
        except AttributeError:
            raise QueryError(f"this PyTorch has no operator {name}; import the module that defines it") from None
        args, kwargs = _translated([args, kwargs], leaf, members)
        made.append(draft.graph.call_function(target, tuple(args), kwargs))
    return draft.finish(_translated(results, leaf, members))


@dataclass
class Site(Match[Node]):
    """The match that a replacement function gets as its parameter `match`."""

    _owner: Owner = field(kw_only=True, repr=False)
    _hazards: Hazards = field(kw_only=True, repr=False)

    def stored(self, name: str) -> Any:
        """A copy of the weight that was captured as `name`, or the layer of a traced call. None if nothing was captured.

        If the model holds no such thing, or the graph may change it, the match is left alone.
        """
        if (node := self.captures.get(name)) is None:
            if self.arguments.get(name) is not None:
                raise Refusal(f"{name} is {self.arguments[name]}, and not a weight")
            return None
        held = self._owner.stored(node)
        if not isinstance(held, torch.Tensor | torch.nn.Module):
            raise Refusal(f"the model does not hold a value for {node.name}")
        if self._hazards.may_change(node):
            raise Refusal(f"the graph may change {node.name}")
        return held.detach().clone() if isinstance(held, torch.Tensor) else held


class _Recorder(GraphAppendingTracer):  # type: ignore[misc]
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.graph)
        self._draft = draft

    def create_arg(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self.graph.create_node("get_attr", self._draft.hold(argument))
        if isinstance(argument, Node) or (isinstance(argument, Proxy) and argument.tracer is not self):
            raise QueryError(f"the replacement uses {argument}, which is not one of its own arguments")
        return super().create_arg(argument)


def draft_of_function(function: Callable[..., object], match: Match[Node], owner: Owner, hazards: Hazards) -> Draft:
    """Traces one call of the function. Its parameters are named after the captures."""
    draft = Draft()
    recorder = _Recorder(draft)

    def proxy(node: Node) -> Proxy:
        return Proxy(draft.read(node), recorder)

    site = Site(**vars(match), _owner=owner, _hazards=hazards)
    site.arguments = _translated(match.arguments, lambda node: node, match.nodes)
    captured = match.captures | match.arguments
    given: dict[str, object] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given = _translated(captured, proxy, match.nodes) | given
        elif name in captured:
            given[name] = _translated(captured[name], proxy, match.nodes)
        elif name == "match" or parameter.default is parameter.empty:
            given[name] = site if name == "match" else None
    try:
        with torch.no_grad():
            result = function(**given)
        if result is None:
            raise Refusal("the function returned None")
        return draft.finish(recorder.create_arg(result if isinstance(result, tuple | list) else (result,)))
    except Exception as error:
        error.add_note(f"while replacing {', '.join(node.name for node in match.nodes)}; the graph is unchanged")
        raise
