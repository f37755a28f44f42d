"""Loops that run as plain Python when the job is small, and through numba when it is large."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any

# About a third of a second of plain Python, which is what importing numba costs.
MOST_PLAIN_STEPS = 500_000


class Kernel:
    """A function in numba's subset of Python. Calling it runs it uncompiled.

    It may call other kernels of its own module by name. Keep each call short, because compiled
    code doesn't notice Ctrl-C.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.plain: Any = function
        update_wrapper(self, function)

    def __call__(self, *args: Any) -> Any:
        return self.plain(*args)

    def sized(self, steps: float) -> Callable[..., Any]:
        """The quicker form for a job that runs its innermost loop this many times in all.

        The job alone decides, never earlier calls, because the forms may round differently.
        """
        return self.plain if steps <= MOST_PLAIN_STEPS else self.compiled

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        import numba

        scope = dict(self.plain.__globals__)
        for name in self.plain.__code__.co_names:
            if isinstance(scope.get(name), Kernel):
                scope[name] = scope[name].compiled
        function = FunctionType(self.plain.__code__, scope, argdefs=self.plain.__defaults__)
        function.__qualname__ = self.plain.__qualname__
        try:
            return numba.njit(function, cache=True)
        except RuntimeError:  # nowhere to write the cache
            return numba.njit(function)


jit = Kernel
