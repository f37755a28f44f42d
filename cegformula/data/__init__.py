"""Data as it comes, counted into the cells of a tree."""

from cegformula.data.dataset import Dataset, prepare
from cegformula.data.encoder import Encoder
from cegformula.data.grouping import Rows

__all__ = ["Dataset", "Encoder", "Rows", "prepare"]
