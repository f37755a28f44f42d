"""Saved fits: versioned JSON with counts and no rows. docs/contributing.md has the format."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from patsy import EvalEnvironment

from cegformula.core.files import write_atomically
from cegformula.core.staging import Fit
from cegformula.data import Dataset
from cegformula.errors import DataError
from cegformula.estimates.groups import Basis
from cegformula.storage import reading, writing
from cegformula.storage.checksums import checksum, matches

FORMAT = "cegformula"
VERSION = 2


def save(path: str | os.PathLike[str], data: Dataset, fit: Fit, basis: Basis) -> None:
    body = writing.to_json(data, fit, basis)
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(body), "fit": body}
    write_atomically(path, json.dumps(document, separators=(",", ":")) + "\n")


def load(path: str | os.PathLike[str], env: EvalEnvironment | None) -> reading.Saved:
    name = os.fspath(path)
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as cause:
        raise DataError(
            f"{name} is damaged, or is not a saved fit: it is not JSON ({cause})."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{name} is not a saved fit. load() reads what res.save() wrote.")
    version: Any = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{name} has format version {version}, which is newer than this cegformula reads "
            f"({VERSION}). Upgrade cegformula."
        )
    try:
        reading.require(version in (1, VERSION), "no known version")
        reading.require(matches(document["sha256"], document["fit"], version), "wrong checksum")
        return reading.from_json(document["fit"], env)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as cause:
        raise DataError(
            f"{name} is damaged or was edited ({cause!s:.200}). Save the fit again."
        ) from None
