"""Sizes select cases. They never change one."""

import os
from typing import Literal, get_args

Size = Literal["quick", "standard", "full"]
SIZES: tuple[Size, ...] = get_args(Size)
VARIABLE = "MLPERF_TRACK_SIZE"


def require_selected(smallest: Size | None) -> None:
    """Skip a case that the chosen size leaves out."""
    chosen = os.environ.get(VARIABLE) or "quick"
    if chosen not in SIZES:
        raise ValueError(f"{VARIABLE} is {chosen!r}; use one of: {', '.join(SIZES)}")
    if smallest is None:
        raise NotImplementedError("this combination of parameters is not a case")
    if SIZES.index(smallest) > SIZES.index(chosen):
        raise NotImplementedError(f"runs with {VARIABLE}={smallest}")
