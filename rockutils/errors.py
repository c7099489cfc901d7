"""The errors and warnings that a user can act on."""

from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file or parameter, and the remedy."""


class UnavailableError(InputError):
    """Data or weights are neither on disk nor reachable."""


class BusyError(InputError):
    """A file cannot be replaced, as on Windows while another program has it open."""

    def __str__(self) -> str:
        return f"Cannot replace {self.args[0]}. Close it in Excel or elsewhere, and try again."


class UnreadableError(InputError):
    """An image that cannot be decoded whole. Its ``cause`` includes the remedy."""

    def __init__(self, path: str | Path, cause: str):
        super().__init__(path, cause)
        self.path, self.cause = str(path), cause

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.cause}."


class InputWarning(UserWarning):
    """Part of the input was left out or changed. The message names it, and the remedy."""


def some(names: Iterable[object], most: int = 5) -> str:
    """List the first few of an iterable of names, for a message.

    >>> some("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def counted(number: int, noun: str) -> str:
    """Write a number of things.

    >>> counted(1, "image"), counted(5000, "image")
    ('1 image', '5,000 images')
    """
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
