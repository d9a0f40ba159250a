"""What fxpart raises and warns of. Finding nothing is never an error."""

import sys
import warnings
from types import FrameType

__all__ = ["BudgetError", "Error", "GraphWarning", "InputError", "OutputError", "PatternError", "QueryError"]


class Error(Exception):
    """The base of fxpart's own exceptions."""


class InputError(Error, ValueError):
    """A file or a live graph is unusable. The message reads "file: place: cause"."""

    kind: str
    """`unreadable`, `empty`, `truncated`, `corrupt`, `wrong_format`, `malformed`, `invalid`, `newer_version`,
    `unknown_model` or `too_large`."""
    file: str
    place: str
    cause: str


class OutputError(Error, OSError):
    """A file could not be written. What was at its path is untouched."""


class QueryError(Error, ValueError):
    """A question makes no sense: an unknown node, an empty source, a node of another graph."""


class PatternError(QueryError):
    """A pattern's text breaks the syntax."""

    column: int
    """Counted in characters from 1, within the line."""
    excerpt: str
    """The line at fault and, below it, a caret under the column."""


class BudgetError(Error):
    """A search took more steps than its budget allows, or is past one of the `Limits`."""


class GraphWarning(UserWarning):
    """The graph lacks facts that an answer needs, or a name selects nothing in it."""


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GraphWarning, stacklevel=level)
