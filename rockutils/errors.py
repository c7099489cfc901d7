"""The errors and warnings that a user can act on."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file or parameter, and the remedy."""


class UnavailableError(InputError):
    """Data or weights are neither on disk nor reachable."""


class InputWarning(UserWarning):
    """Part of the input was left out. The message names it, and the remedy."""


def some(names: Iterable[object], most: int = 5) -> str:
    """List the first few of an iterable of names, for a message.

    >>> some("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
