"""Long data from Markov chains whose stages and risks are known.

python -m benchmarks.waves stages [samples]     the shared stages, and a change at one wave
python -m benchmarks.waves dropout [samples]    the bias and coverage of trajectory()
python -m benchmarks.waves summary [samples]    false alarms in the summary's tests
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

import cegformula as cf
from benchmarks.timing import table
from cegformula.diagnostics.dropout import Attendance

FORMULA = "ill ~ sex > arm > visit > lag(ill)"
FIRST = 0.45
# The risk at a visit, by arm and then by the state at the visit before.
RISK = np.array([[0.15, 0.85], [0.15, 0.65]])


@dataclass(frozen=True)
class Trial:
    """`leave` is the chance of dropping out, and `skip` that of missing one visit, by the last
    recorded state. `change` is added to the risk of the well at the fourth visit alone.
    `frailty` is the standard deviation of a person's own log odds, which is not Markov.
    """

    people: int = 600
    visits: int = 5
    leave: tuple[float, float] = (0.0, 0.0)
    skip: tuple[float, float] = (0.0, 0.0)
    change: float = 0.0
    frailty: float = 0.0

    def sample(self, seed, people=None):
        """A row for each visit, with the `true` state and the `risk` that it was drawn with."""
        rng, n = np.random.default_rng(seed), people or self.people
        arm, sex = rng.integers(2, size=(2, n))
        own = np.exp(self.frailty * rng.standard_normal(n))
        state, last = np.zeros((2, n), dtype=int)
        gone, rows = np.zeros(n, dtype=bool), []
        for visit in range(1, self.visits + 1):
            risk, seen = np.full(n, FIRST), np.ones(n, dtype=bool)
            if visit > 1:
                risk = RISK[arm, state] + self.change * (visit == 4) * (state == 0)
                gone |= rng.random(n) < np.take(self.leave, last)
                seen = ~gone & (rng.random(n) >= np.take(self.skip, last))
            state = (rng.random(n) < own * risk / (own * risk + 1 - risk)).astype(int)
            last = np.where(seen, state, last)
            columns = {"person": range(n), "visit": visit, "arm": arm, "sex": sex, "risk": risk}
            rows.append(
                pd.DataFrame(columns | {"true": state, "ill": np.where(seen, state, np.nan)})
            )
        return pd.concat(rows, ignore_index=True)

    def truth(self):
        """Each arm's risk at each visit, in 400,000 people."""
        return self.sample(2**31, 400_000).groupby(["arm", "visit"]).true.mean().to_numpy()


def fitted(data, formula=FORMULA, **options):
    return cf.ceg(formula, data, id="person", wave="visit", **options).fit(progress=False)


def recovers(trial, seed, formula=FORMULA):
    """Whether the outcome's stages are exactly the true ones, and whether they split on visit."""
    data = trial.sample(seed)
    res, seen = fitted(data, formula), data.ill.notna()
    pairs = pd.crosstab(res.groups()[seen], data.risk[seen]).to_numpy() > 0
    exact = pairs.sum() == pairs.shape[0] == pairs.shape[1]
    later = data[seen & (data.visit > 1)].assign(stage=res.groups())
    before = data.true.shift(trial.people)
    return exact, (later.groupby(["sex", "arm", before]).stage.nunique() > 1).any()


def stages(samples):
    cases = {
        "600 people, 5 visits": (Trial(), FORMULA),
        "the same, with no visit in the formula": (Trial(), "ill ~ sex > arm > lag(ill)"),
        "300 people, 7 visits": (Trial(300, 7), FORMULA),
        "1,000 people, 5 visits, dropout": (Trial(1000, leave=(0.03, 0.25)), FORMULA),
        "1,000 people, 15% to 30% at visit 4": (Trial(1000, change=0.15), FORMULA),
        "2,000 people, 15% to 30% at visit 4": (Trial(2000, change=0.15), FORMULA),
    }
    for name, (trial, formula) in cases.items():
        found = np.mean([recovers(trial, seed, formula) for seed in range(samples)], axis=0)
        yield [name, *(f"{share:.0%}" for share in found)]


def errors(trial, samples):
    """For each arm and visit: the bias as recorded and under MAR, and the share covered.

    A bias is against the same sample before anyone left, which takes out most of the noise.
    """
    truth, found = trial.truth(), []
    difference = truth[-1] - truth[trial.visits - 1]
    for seed in range(samples):
        res = fitted(data := trial.sample(seed))
        whole = data.groupby(["arm", "visit"]).true.mean().to_numpy()
        own = res.trajectory("arm")
        last = res.contrast({"arm": 1}, {"arm": 0}, given={"visit": trial.visits})
        covered = (own.ci_lower <= truth) & (truth <= own.ci_upper)
        held = last.ci_lower <= difference <= last.ci_upper
        found.append([own.observed - whole, own["mean"] - whole, covered, [held] * len(own)])
    return np.mean(found, axis=0)


def dropout(samples):
    cases = {
        "600 people, dropout": Trial(leave=(0.03, 0.3)),
        "200 people, dropout": Trial(200, leave=(0.03, 0.3)),
        "600 people, dropout and skipped visits": Trial(leave=(0.03, 0.2), skip=(0.05, 0.2)),
        "600 people, dropout, not Markov": Trial(leave=(0.03, 0.25), frailty=1.0),
    }
    for name, trial in cases.items():
        recorded, mar, covered, held = 100 * errors(trial, samples)
        worst = [f"{bias[np.abs(bias).argmax()]:+.1f}" for bias in (recorded, mar)]
        yield [name, *worst, f"{covered.mean():.1f}%", f"{covered.min():.1f}%", f"{held[0]:.1f}%"]


def alarms(samples):
    trial, found = Trial(leave=(0.03, 0.25), skip=(0.05, 0.25)), []
    for seed in range(samples):
        data = trial.sample(seed)
        own = Attendance(fitted(data, "ill ~ sex > arm > lag(ill)")._fit)
        steady = Attendance(fitted(Trial().sample(seed), "ill ~ sex > arm > lag(ill)")._fit)
        tests = steady.change_within_stages(), own.dropout_by(0), own.returners()
        found.append([test.pvalue < 0.05 for test in tests])
    names = ("the risk changes", "dropout differs by sex", "those who come back differ")
    return ([name, f"{rate:.1%}"] for name, rate in zip(names, np.mean(found, axis=0), strict=True))


PARTS = {
    "stages": (stages, ["Truth", "Stages exactly right", "Split on visit"]),
    "dropout": (
        dropout,
        ["Trial", "Worst bias, recorded", "Under MAR", "Covered", "Worst", "Last contrast covered"],
    ),
    "summary": (alarms, ["Finding", "False alarms"]),
}

if __name__ == "__main__":
    rows, columns = PARTS[sys.argv[1]]
    table(columns, rows(int(sys.argv[2]) if len(sys.argv) > 2 else 200))
