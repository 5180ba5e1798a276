"""How every hot loop is compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba

# All of fast-math but the assumption that no NaN or infinity occurs.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel[F: Callable[..., Any]](signature: str) -> Callable[[F], F]:
    """Compiles at import, for that one signature, so that no frame ever waits for the compiler.

    A kernel may call only kernels of its own file: the disk cache does not notice a change
    elsewhere. Nothing checks indices unless NUMBA_BOUNDSCHECK=1 is set.
    """
    compile_ = numba.njit(
        signature, cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy"
    )
    return cast(Callable[[F], F], compile_)
