"""The bridge to R. The R package in `r/` holds no statistics: it asks `dispatch` for everything."""

from cegformula.rbridge.session import attach

__all__ = ["attach"]
