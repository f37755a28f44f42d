"""Every limit on the input. They lie well above real use, and docs/data.md has the main ones."""

from cegformula.errors import LimitError

FORMULA_LENGTH = 20_000
NESTING = 40
NODES = 250
LEVELS = 1_000
LIST_LENGTH = 100_000
GATE_COMBINATIONS = 100_000
COUNT_TABLE = 250_000_000
NODE_TABLE = 50_000_000
ENGINE_GROUPS = 5_000_000


def check(found: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a size past its limit. `what` has a {} for the size."""
    if found > limit:
        before, _, after = what.rpartition("{}")
        raise LimitError(f"{before}{found:,}{after}, and the limit is {limit:,}. {remedy}")
