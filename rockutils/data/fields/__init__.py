"""Which images show the same patch of rock."""

from rockutils.data.fields.search import find_fields

__all__ = ["find_fields"]
