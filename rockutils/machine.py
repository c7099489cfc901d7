"""The precision at which networks compute on this processor."""

import os

from numpy._core._multiarray_umath import __cpu_features__

from rockutils.errors import InputError


def cpu_dtype(allowed: bool = True) -> str:
    """Return ``mixed_bfloat16`` if it is allowed and the CPU has instructions for it.

    Otherwise return ``float32``. ``$ROCKUTILS_DTYPE`` overrides the choice.
    """
    native = allowed and __cpu_features__.get("AVX512BF16")
    dtype = os.environ.get("ROCKUTILS_DTYPE") or ("mixed_bfloat16" if native else "float32")
    if dtype not in ("float32", "mixed_bfloat16"):
        raise InputError(f"ROCKUTILS_DTYPE is {dtype!r}. Choose float32 or mixed_bfloat16.")
    return dtype
