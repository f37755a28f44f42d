"""The report: one description of its contents, written as HTML or as Word."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from cegformula.core.files import write_atomically
from cegformula.errors import CEGError
from cegformula.estimates.exposure import check_answerable
from cegformula.present.disclosure import Disclosure
from cegformula.present.report import contents, html, released, word

if TYPE_CHECKING:
    from cegformula.results import CEGResults

# Other programs would open such a file as what its name says, and fail.
_NOT_WRITTEN = (".doc", ".odt", ".pdf", ".rtf", ".tex")


def write(
    results: CEGResults,
    path: str | os.PathLike[str],
    exposure: str | None,
    disclosure: Disclosure,
    scale: str,
) -> None:
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise CEGError(f"A report is HTML or Word, not {suffix}. End the path in .html or .docx.")
    if scale != "difference":
        check_answerable(results._fit, scale, f"scale={scale!r}")
    if disclosure.min_count is None:
        document = contents.document(results, exposure, scale)
    else:
        document = released.document(results, exposure, scale, disclosure)
    write_atomically(path, word.render(document) if suffix == ".docx" else html.render(document))
