"""Select each node's stages: count tables in, a stage for each situation out."""

from cegformula.search.node import stage_node
from cegformula.search.whole import select

__all__ = ["select", "stage_node"]
