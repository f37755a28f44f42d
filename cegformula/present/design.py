"""A sampling design in words, for the header and for the report's methods."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from cegformula.core.design import whole_df
from cegformula.core.phrasing import count
from cegformula.core.staging import Fit
from cegformula.core.survey import Survey


def header_lines(fit: Fit) -> Iterator[tuple[str, str]]:
    if (design := fit.design.survey) is None:
        return
    yield "Design", f"{_parts(design)}; {_df(design)}"
    if design.names.weights is not None:
        yield "", "risks and percentages are weighted; n and counts are people"


def methods(fit: Fit) -> str:
    """Sentences for a manuscript, or nothing where the rows are independent."""
    if (design := fit.design.survey) is None:
        return ""
    sentences = [
        f"The analysis allowed for the sampling design: {_parts(design)}.",
        "Variances were estimated by Taylor linearisation, with no finite population correction, "
        f"on {_df(design)}, and on fewer for a group that did not reach the whole sample."
        if design.cluster is not None
        else f"Variances were estimated by Taylor linearisation, on {_df(design)}.",
    ]
    if design.names.weights is not None:
        sentences.append("Percentages are weighted, and counts are not.")
    if any(not staged.fixed for staged in fit.nodes):
        sentences.append(
            "Groups were kept apart only where their difference stood out from its own "
            "design-based variance."
        )
    return " ".join(sentences)


def columns(fit: Fit) -> str:
    """The design's parts with no count, or nothing."""
    design = fit.design.survey
    names = {} if design is None else asdict(design.names)
    return ", ".join(f"{part} ({name})" for part, name in names.items() if name is not None)


def _parts(design: Survey) -> str:
    names, parts = design.names, []
    if names.weights is not None:
        parts.append(f"survey weights ({names.weights})")
    if design.cluster is not None:
        reached, drawn = len(np.unique(design.cluster)), design.drawn.sum()
        of_all = "" if reached == drawn else f" of {count(drawn)}"
        parts.append(f"{count(reached)}{of_all} clusters ({names.cluster})")
    if names.strata is not None:
        strata = len(np.unique(design.stratum))
        parts.append(f"{count(strata)} {'stratum' if strata == 1 else 'strata'} ({names.strata})")
    return ", ".join(parts)


def _df(design: Survey) -> str:
    return f"{count(whole_df(design))} degrees of freedom"
