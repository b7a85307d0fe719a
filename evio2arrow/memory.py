"""Settings of the allocators. Clearing fresh pages costs more than decoding, so freed ones should be used again."""

import os
import resource

# Arrow's pool is mimalloc, which reads these when pyarrow is imported. A user's own settings come first.
ARROW_POOL = {
    "MIMALLOC_ARENA_RESERVE": "128MiB",  # and not 1 GiB, which a batch system's limit on address space would count
    "MIMALLOC_PURGE_DELAY": "30000",  # ms; with the usual second, a conversion clears three times as many pages
}
LARGEST_REUSED_BYTES = 31 << 20  # glibc goes no higher
M_ARENA_MAX, FEW_ARENAS = -8, 2


def use_lean_memory() -> None:
    """Call this before pyarrow is imported."""
    for name, value in ARROW_POOL.items():
        os.environ.setdefault(name, value)
    # Once it has seen a block of this size freed, glibc keeps smaller ones, such as numpy's temporaries.
    bytes(LARGEST_REUSED_BYTES)
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        _share_arenas()


def _share_arenas() -> None:
    """glibc reserves 64 MiB of address space for each thread, which is half of all that a query takes."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, FEW_ARENAS)
