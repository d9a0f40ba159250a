"""The drafts of a rewrite: from the calls that the library planned, or from tracing a Python function."""

from __future__ import annotations

import contextlib
import inspect
import math
import operator
import re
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


def _target(name: str) -> Any:
    space, _, rest = name.partition(".")
    home = {"operator": operator, "math": math, "torch": torch}.get(space)
    try:
        return operator.attrgetter(rest if home else name)(home or torch.ops)
    except AttributeError:
        raise QueryError(f"this PyTorch has no operator {name}; import the module that defines it") from None


def draft_of_calls(
    calls: list[tuple[str, list[Any], dict[str, Any]]], results: list[Any], members: list[Node]
) -> Draft:
    """The draft of the calls that the library planned for an expression."""
    draft = Draft()
    made: list[Node] = []

    def leaf(given: Any) -> object:
        return made[given[0]] if isinstance(given, tuple) else draft.read(given)

    for name, args, kwargs in calls:
        args, kwargs = _translated([args, kwargs], leaf, members)
        made.append(draft.graph.call_function(_target(name), tuple(args), kwargs))
    return draft.finish(_translated(results, leaf, members))


@dataclass
class Site(Match[Node]):
    """The match that a replacement function gets as its parameter `match`."""

    _function: Function = field(kw_only=True, repr=False)

    def stored(self, name: str) -> Any:
        """A copy of the weight that was captured as `name`, or the layer of a traced call. None if it is absent.

        If the model holds no such thing, or the graph may change it, the match is left alone.
        """
        self._function.check_capture(name)
        if (node := self.captures.get(name)) is None:
            if self.arguments.get(name) is not None:
                raise Refusal(f"{name} is {self.arguments[name]}, and not a weight")
            return None
        held = self._function.owner.stored(node)
        if not isinstance(held, torch.Tensor | torch.nn.Module):
            raise Refusal(f"the model does not hold a value for {node.name}")
        if self._function.hazards.may_change(node):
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


class Function:
    """A replacement in Python. `texts` are the pattern and its definitions."""

    def __init__(self, function: Callable[..., object], texts: list[str], owner: Owner, hazards: Hazards) -> None:
        self.owner, self.hazards = owner, hazards
        self._function = function
        self._words = set(re.findall(r"\b\w+\b(?!\s*[(.])", re.sub(r"#.*", "", "\n".join(texts))))
        parameters = inspect.signature(function).parameters.values()
        self._takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        self._defaults = {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}
        for name, default in self._defaults.items():
            if name != "match" and default is inspect.Parameter.empty:
                self.check_capture(name)
                self._defaults[name] = None

    def check_capture(self, name: str) -> None:
        """A misspelled name must not pass for an optional capture that is absent."""
        if name not in self._words:
            raise QueryError(f"the replacement asks for {name!r}, and the pattern captures no such name")

    def trace(self, match: Match[Node]) -> Callable[[list[Node]], Draft]:
        """Calls it, with the captures that its parameters name. The result completes the draft, given the outputs."""
        draft = Draft()
        recorder = _Recorder(draft)
        site = Site(**vars(match), _function=self)
        site.arguments = _translated(match.arguments, lambda node: node, match.nodes)
        given = self._defaults | ({"match": site} if "match" in self._defaults else {})
        for name, captured in (match.captures | match.arguments).items():
            if self._takes_all or name in given:
                given[name] = _translated(captured, lambda node: Proxy(draft.read(node), recorder), match.nodes)
        try:
            with torch.no_grad():
                result = self._function(**given)
            if result is None:
                raise Refusal("the function returned None")
            returned = recorder.create_arg(result)
        except Exception as error:
            error.add_note(f"while replacing {', '.join(node.name for node in match.nodes)}; the graph is unchanged")
            raise
        return lambda outputs: draft if draft.results else draft.finish(_results(returned, outputs, match, draft))


def _results(returned: Any, outputs: list[Node], match: Match[Node], draft: Draft) -> list[Any]:
    """One for each output. Where those unpack one matched call, the function returns what that call does."""
    is_several = isinstance(returned, tuple | list)
    results = list(returned) if is_several else [returned]
    unpacked = {output.args[0] if output.target is operator.getitem else None for output in outputs}
    indices = [output.args[-1] for output in outputs] if len(unpacked) == 1 and unpacked <= set(match.nodes) else []
    if indices and all(isinstance(index, int) for index in indices):
        if is_several and all(-len(results) <= index < len(results) for index in indices):
            return [results[index] for index in indices]
        if isinstance(returned, Node) and len(outputs) > 1:
            return [draft.graph.call_function(operator.getitem, (returned, index)) for index in indices]
    if len(results) != len(outputs):
        names = ", ".join(output.name for output in outputs)
        raise QueryError(f"the replacement returns {len(results)} values, in place of {names}")
    return results
