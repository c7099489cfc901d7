"""Classes and specimen ids as people type them."""

import re
import unicodedata
from pathlib import PurePosixPath

import pandas as pd

from rockutils.errors import InputError

NOT_KNOWN = r"[?\-\s]*|#?n-a|unknown"  # specimen ids, as `plain` writes them


def plain(text: str) -> str:
    """Remove what never tells two names apart: case, Unicode form and the choice of separator.

    >>> plain("GR-01") == plain("gr 01") == plain("Gr_01"), plain("A1-1") == plain("A11")
    (True, False)
    """
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    return re.sub(r"[\s_./\u2010-\u2015-]+", "-", text)


def one_spelling(column: pd.Series) -> pd.Series:
    """Give the values that are one name their commonest spelling."""
    values = column.value_counts().index
    commonest: dict[str, str] = {}
    for value in values:
        commonest.setdefault(plain(value), value)
    return column.map({value: commonest[plain(value)] for value in values}).astype("str")


def tidy_ids(column: pd.Series) -> pd.Series:
    """Give each id one spelling, and leave out those that say that the id is not known."""
    unknown = [value for value in column.dropna().unique() if re.fullmatch(NOT_KNOWN, plain(value))]
    return one_spelling(column.mask(column.isin(unknown)))


def specimens_by_pattern(names: pd.Series, pattern: str) -> pd.Series:
    """Take specimen ids from file names: the first group of a regular expression, or its match.

    >>> specimens_by_pattern(pd.Series(["tuff/A12_3.jpg"]), "([^_]+)_").tolist()
    ['A12']
    """
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"The specimen pattern {pattern!r} is not valid: {error}.") from None
    matches = [expression.search(PurePosixPath(name).name) for name in names]
    if not any(matches):
        raise InputError(
            f"The specimen pattern {pattern!r} matches no file name, such as {names.iloc[0]}. "
            "For names like A12_3.jpg, '([^_]+)_' gives A12."
        )
    part = 1 if expression.groups else 0
    ids = [match[part] if match else None for match in matches]
    return tidy_ids(pd.Series(ids, names.index, dtype="str"))
