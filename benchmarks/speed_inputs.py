"""The studies that `benchmarks.speed` times. Each has an outcome `y`, and x1 has gaps."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Study:
    """`options` go to `ceg`. `has_peer` says that stagedtrees can fit the same tree."""

    outcome: str
    terms: list
    data: pd.DataFrame
    options: dict = field(default_factory=dict)
    has_peer: bool = False

    @property
    def formula(self):
        return f"{self.outcome} ~ " + " > ".join(self.terms)


def cohort(rows, levels, has_peer=False):
    """Each variable leans on the one before, and the outcome on all."""
    rng = np.random.default_rng(rows + len(levels))
    columns, last, lean = {}, np.zeros(rows, dtype=int), np.zeros(rows)
    for i, k in enumerate(levels):
        last = np.where(rng.random(rows) < 0.2, last % k, rng.integers(k, size=rows))
        lean += rng.normal(0, 0.4, k)[last]
        shown = np.where(rng.random(rows) < 0.1 * (i == 1), -1, last)
        columns[f"x{i}"] = pd.Categorical.from_codes(shown, list("abcdefghijklmnopqrstuvwxyz"[:k]))
    event = rng.logistic(size=rows) < lean - 1
    data = pd.DataFrame({**columns, "y": pd.Categorical.from_codes(event * 1, ["no", "yes"])})
    return Study("y", list(columns), data, has_peer=has_peer)


def clinic(rows):
    """Seven predictors, of which two are binned measurements and three are incomplete."""
    study, rng = cohort(rows, [2, 3, 2, 4, 3]), np.random.default_rng(rows)
    ill = (study.data["y"] == "yes").to_numpy()
    age, bmi = rng.normal(55 + 5 * ill, 12).round(), rng.normal(27 + ill, 4).round(1)
    data = study.data.assign(age=age, bmi=np.where(rng.random(rows) < age / 400, np.nan, bmi))
    data["x3"] = data["x3"].mask(rng.random(rows) < 0.05 + 0.1 * ill)
    return Study("y", ["cut(age, [45, 65])", "cut(bmi, [25, 30])", *study.terms], data)


def survey(rows):
    study, rng = clinic(rows), np.random.default_rng(1)
    psu = rng.integers(90, size=rows)
    data = study.data.assign(w=rng.lognormal(0, 0.5, rows), stratum=psu // 3, psu=psu)
    return replace(
        study, data=data, options={"weights": "w", "strata": "stratum", "cluster": "psu"}
    )


def follow_up(rows):
    study, rng = clinic(rows), np.random.default_rng(2)
    days = rng.integers(1, np.where(study.data["y"] == "yes", 2500, 4000))
    outcome, data = "Surv(days, y, censored='no')", study.data.assign(days=days)
    return Study(outcome, study.terms, data, {"horizon": 1825})


def waves(people, visits=5):
    """Most people stay as they were from one visit to the next, and the ill drop out sooner."""
    first, rng = cohort(people, [2, 3, 2, 3]), np.random.default_rng(3)
    frames, now = [], first.data.assign(person=np.arange(people))
    for visit in range(visits):
        frames.append(now.assign(visit=visit))
        now = now[rng.random(len(now)) > np.where(now["y"] == "yes", 0.15, 0.05)]
        anew = rng.permutation(now["y"].to_numpy())
        now = now.assign(y=now["y"].where(rng.random(len(now)) < 0.6, anew))
    terms = [*first.terms, "visit", "lag(y)"]
    return Study("y", terms, pd.concat(frames), {"id": "person", "wave": "visit"})


STUDIES = {
    "small": lambda: cohort(3_000, [3, 2, 3], has_peer=True),
    "wide": lambda: cohort(60_000, [4, 3, 5, 3, 4], has_peer=True),
    "large": lambda: cohort(600_000, [4, 3, 5, 3, 4], has_peer=True),
    "levels": lambda: cohort(19_000, [12, 6, 2, 20, 9]),
    "deep": lambda: cohort(20_000, [2, 3] * 20),
    "clinic": lambda: clinic(8_000),
    "survey": lambda: survey(9_000),
    "follow_up": lambda: follow_up(7_000),
    "waves": lambda: waves(1_500),
}
