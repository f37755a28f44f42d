"""Give the R that rpy2 embeds the package's functions, from its sources."""

from __future__ import annotations

import atexit
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cegformula.errors import CEGError

# A wheel holds the R package beside this file, and a checkout at its top.
_PLACES = (Path(__file__).with_name("cegformula"), Path(__file__).parents[2] / "r")
# R's reference doesn't keep a callback alive, and rpy2 must release it before it ends R.
_callbacks: list[Any] = []


def attach() -> None:
    """Put cegformula's R functions and data sets on the search path of rpy2's R session.

    Nothing has to be installed in R. Call it again if a later package masks one of its names.

    Examples:
        >>> import rpy2.robjects as ro  # doctest: +SKIP
        >>> attach()  # doctest: +SKIP
        >>> ro.r("summary(fit(ceg(survival ~ birthweight / mental, mersey)))")  # doctest: +SKIP
    """
    package()["attach_sources"](str(_folder()))


def _folder() -> Path:
    return next(place for place in _PLACES if place.is_dir())


@cache
def package() -> Any:
    """An R environment with all of the R package's functions, which ask this process."""
    rinterface = _rinterface()
    base = rinterface.baseenv
    functions = base["new.env"](parent=base)
    for file in sorted(_folder().glob("R/*.R")):
        if file.name != "reexports.R":
            base["sys.source"](str(file), functions)
    # As an option, so that an installed copy of the R package uses it too, and not reticulate.
    _callbacks.append(rinterface.rternalize(_dispatch))
    base["options"](**{"cegformula.dispatch": _callbacks[0]})
    atexit.register(_callbacks.clear)
    return functions


def _rinterface() -> Any:
    try:
        from rpy2 import rinterface
    except ImportError as cause:
        raise CEGError(
            f"The bridge needs R and rpy2 ({cause}). Install R, then run "
            "pip install 'cegformula[r]'."
        ) from None
    rinterface.initr()
    return rinterface


def _dispatch(request: Any, answer: Any) -> Any:
    from cegformula.rbridge.dispatch import dispatch

    return _raw(dispatch(as_bytes(request), lambda question: as_bytes(answer(_raw(question)))))


def as_bytes(raw: Any) -> bytes:
    return np.asarray(raw).tobytes()


def _raw(message: bytearray) -> Any:
    return _rinterface().ByteSexpVector.from_memoryview(memoryview(message))


def is_r(thing: Any) -> bool:
    """Whether something is rpy2's, found without importing rpy2."""
    return type(thing).__module__.startswith("rpy2.")
