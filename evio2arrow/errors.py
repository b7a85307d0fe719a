"""What we raise. Damaged data becomes rows of `checks`; only an unusable request raises.

Each error holds one message and nothing else, so it survives pickling on its way from a worker.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real


class DataWarning(UserWarning):
    """The source lacks something, so answers from it are not those of the whole run."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """As from the caller's own line, however deep in the package we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("evio2arrow."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, level)


class Evio2ArrowError(Exception):
    """The job cannot be done. The message says what, where, and what to do."""


class InputError(Evio2ArrowError):
    """An input is missing, unreadable or not what it should be."""


class DatasetError(Evio2ArrowError):
    """A dataset cannot be read or written as asked."""


class QueryError(Evio2ArrowError):
    """DuckDB refused a query, or could not finish it."""


class UsageError(Evio2ArrowError, ValueError):
    """An argument makes no sense."""


class NotInDataError(Evio2ArrowError, KeyError):
    """The run, ROC, port, channel or frame asked for does not exist."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class MissingExtraError(Evio2ArrowError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {error.name or 'a package'}, which comes with the '{extra}' extra. "
            f"In the evio2arrow source folder, run: pip install '.[{extra}]'"
        ) from error


def is_number(value: object, least: float, most: float = sys.float_info.max, whole: bool = False) -> bool:
    """Whether an argument is a number in this range, numpy's too."""
    return isinstance(value, Integral if whole else Real) and least <= float(value) <= most
