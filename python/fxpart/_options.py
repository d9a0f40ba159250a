"""The arguments that many functions share, and how they reach the library."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeAlias, TypeVar

from . import _native
from ._errors import QueryError

__all__ = ["Limits", "ModuleSelection"]

T = TypeVar("T")
N = TypeVar("N")
"""The type of a graph's nodes: `fxpart.Node` or `torch.fx.Node`."""

Path: TypeAlias = str | os.PathLike[str]
Config: TypeAlias = Path | Mapping[str, Any]
"""A file, or what it would hold."""
Source: TypeAlias = str | Callable[..., Any]
"""A class, a function, an operator, or the text of one."""


@dataclass(frozen=True, kw_only=True)
class ModuleSelection:
    """A `filter_fn` that selects nodes by the modules that hold them, at any depth.

    In a glob, `*` stands for any text within one part of a module's path and `**` for any number of parts. With no
    `modules` and no `classes`, all that is not excluded is selected.
    """

    modules: Sequence[str] = ()
    excluded_modules: Sequence[str] = ()
    classes: Sequence[type | str] = ()
    excluded_classes: Sequence[type | str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, tuple(several(getattr(self, field.name), field.name)))

    def _texts(self) -> dict[str, list[str]]:
        return {
            field.name: [item if isinstance(item, str) else qualified_name(item) for item in getattr(self, field.name)]
            for field in fields(self)
        }


Filter: TypeAlias = Callable[[N], object] | ModuleSelection | None


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what an input may cost. None keeps the library's, which is far above any real model.

    A limit above its maximum raises QueryError.
    """

    unpacked_bytes: int | None = None
    inflation: int | None = None
    json_depth: int | None = None
    graph_depth: int | None = None
    nodes: int | None = None
    pattern_size: int | None = None
    matches: int | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            check_count(getattr(self, field.name), field.name)
        _native.check_limits(self)


class Context(NamedTuple):
    """In what the library is given, bytes are a path and a str is content."""

    rules: bytes | str | None = None
    schemas: Sequence[bytes | str] = ()
    limits: Limits | None = None

    def without_files(self) -> Context:
        """With what its files hold now. One that is gone, or was a pipe, is left out."""
        rules = (_text_in(self.rules) or None) if isinstance(self.rules, bytes) else self.rules
        schemas: list[str] = []
        for given in self.schemas:
            lines = map(str.strip, _text_in(given).split("\n")) if isinstance(given, bytes) else [given]
            schemas += [line for line in lines if line and not line.startswith("#")]
        return Context(rules, schemas, self.limits)


def _text_in(path: bytes) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def make_context(rules: Config | None, schemas: Iterable[Path], limits: Limits | None) -> Context:
    given = [s if isinstance(s, str) and "::" in s else encode_path(s) for s in several(schemas, "schemas")]
    if limits is not None and not isinstance(limits, Limits):
        raise TypeError(f"limits must be an fxpart.Limits, not {type(limits).__name__}")
    return Context(None if rules is None else encode_config(rules), given, limits)


def several(items: Iterable[T], name: str) -> list[T]:
    """A lone string would otherwise pass for a list of its letters."""
    if isinstance(items, str | bytes | type) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list; write [{items!r}]")
    return list(items)


def check_count(count: int | None, name: str) -> int | None:
    if count is not None and not 0 <= operator.index(count) < 2**63:
        raise QueryError(f"{name} is {count}, and should be from 0 to 2**63 - 1")
    return count


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise QueryError(f"the path {path!r} holds a null character")
    return encoded


def encode_config(config: Config) -> bytes | str:
    return json.dumps(dict(config), default=qualified_name) if isinstance(config, Mapping) else encode_path(config)


def qualified_name(target: object) -> str:
    """The name of a class, function or operator, as a saved program spells it."""
    name = getattr(target, "__qualname__" if isinstance(target, type) else "__name__", None)
    if not callable(target) or not isinstance(name, str):
        raise TypeError(f"expected a class, function, operator or string, not an instance of {type(target).__name__}")
    module = getattr(target, "__module__", None)
    if module is None:
        # A method that is written in C.
        owner = getattr(target, "__objclass__", None)
        module = "builtins" if owner is None else qualified_name(owner)
        module = "torch.Tensor" if module.startswith("torch._C.") else module
    return f"{module.replace('torch._ops', 'torch.ops')}.{name}"


def is_operator(name: str) -> bool:
    return name.startswith(("torch.ops.", "executorch.exir.dialects."))


def source_text(source: Source) -> str:
    if isinstance(source, str):
        return source
    name = qualified_name(source)
    return f"{'class' if isinstance(source, type) else 'op' if is_operator(name) else 'fn'}:{name}"


def by_text(sources: Iterable[Source], name: str) -> dict[str, Source]:
    """Of several objects that are one source, the first."""
    wanted: dict[str, Source] = {}
    for source in several(sources, name):
        wanted.setdefault(source_text(source), source)
    return wanted
