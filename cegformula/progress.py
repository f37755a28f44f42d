"""A progress bar for loops that turn out to be slow."""

from __future__ import annotations

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

QUIET_SECONDS = 2.0

Item = TypeVar("Item")
_mode: ContextVar[bool | str] = ContextVar("progress", default="auto")


@contextmanager
def showing(mode: bool | str) -> Iterator[None]:
    """Apply a user's `progress=` to every loop inside."""
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


def track(items: Collection[Item], description: str) -> Iterator[Item]:
    """The items, with a bar from the moment that the loop has taken two seconds."""
    remaining, start = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - start > QUIET_SECONDS and done < len(items) and _wanted():
            from tqdm import tqdm

            yield from tqdm(remaining, description, len(items), leave=False, initial=done)


def _wanted() -> bool:
    if _mode.get() != "auto":
        return bool(_mode.get())
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
