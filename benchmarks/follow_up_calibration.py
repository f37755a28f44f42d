"""Contrasts, groups and predictions, where censoring depends on a confounder.

The arms' hazards cross, and a second kind of event may compete.

    python -m benchmarks.follow_up_calibration [samples] [part ...]
"""

import sys
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

import cegformula as cf
from benchmarks.timing import table

ARMS = {"x": 1}, {"x": 0}


@dataclass(frozen=True)
class Setting:
    """`lost` is the rate of censoring at each level of the confounder z. The horizon is 1."""

    rows: int
    idle: int = 0
    lost: tuple = (0.1, 0.6, 1.5)
    rate: float = 0.3
    competing: float = 0.0
    missing: bool = False
    clusters: int = 0

    def hazard(self, z, x, time):
        """The cumulative hazard: it falls with time in the exposed, and rises in the others."""
        return self.rate * 2.0**z * np.where(x, 0.7 * time**0.6, time**1.6)

    def risk(self, z, x):
        time = np.linspace(0, 1, 20_001)
        rivals = np.exp(-self.competing * (time[1:] + time[:-1]) / 2)
        return float(-np.diff(np.exp(-self.hazard(z, x, time))) @ rivals)

    def sample(self, rng, noise=False):
        n = self.rows
        z = rng.integers(3, size=n)
        x = (rng.random(n) < expit(0.8 * (z - 1))).astype(int)
        cause, arm = (1, 0) if noise else (z, x)
        scaled = rng.exponential(size=n) / self.hazard(cause, arm, 1.0)
        times = [
            rng.exponential(size=n) / np.array(self.lost)[z],
            scaled ** np.where(arm, 1 / 0.6, 1 / 1.6),
            rng.exponential(size=n) / max(self.competing, 1e-12),
        ]
        data = pd.DataFrame({f"v{j}": rng.integers(3, size=n) for j in range(self.idle)})
        data = data.assign(z=z, x=x, t=np.min(times, axis=0), s=np.argmin(times, axis=0))
        if self.missing:
            early = (data.s == 1) & (data.t < 0.4)
            data["z"] = data.z.mask(rng.random(n) < 0.15 + 0.15 * x + 0.25 * early * (not noise))
        if self.clusters:
            data = data.assign(k=rng.integers(self.clusters, size=n), w=rng.lognormal(0, 0.5, n))
        return data

    def fit(self, data, **options):
        terms = " > ".join([*(f"v{j}" for j in range(self.idle)), "z", "x"])
        design = {"cluster": "k", "weights": "w"} if self.clusters else {}
        return cf.ceg(f"Surv(t, s) ~ {terms}", data, horizon=1, **design, **options).fit()


SETTINGS = {
    "300 rows": Setting(300),
    "2,000 rows": Setting(2000),
    "heavy censoring": Setting(2000, lost=(0.3, 1.2, 2.5)),
    "the healthy are censored": Setting(1000, lost=(1.8, 0.6, 0.1)),
    "a rare event": Setting(2000, rate=0.02),
    "a competing event": Setting(1000, competing=0.5),
    "3 idle variables": Setting(1500, idle=3),
    "z is missing at random": Setting(1000, missing=True),
    "40 clusters, with weights": Setting(1500, clusters=40),
}


# The rows, how many are exposed, and the rates of the event and of censoring in arms 0 and 1.
SMALL_ARMS = {
    "20 against 20": (40, 20, (0.4, 1.2), (0.7, 0.7)),
    "15 against 200, the few lost sooner": (215, 15, (0.3, 1.0), (0.2, 1.5)),
    "25 against 100, at high risk": (125, 25, (0.5, 2.2), (0.5, 1.0)),
    "25 against 300, at low risk": (325, 25, (0.3, 0.15), (1.2, 1.2)),
    "10 against 25": (35, 10, (0.8, 0.8), (1.0, 0.3)),
    "60 against 60, few left": (120, 60, (0.7, 1.4), (1.8, 1.8)),
    "150 against 250, a rare event and few left": (400, 150, (0.12, 0.2), (2.8, 2.5)),
}


def figures(estimate, truth):
    return [estimate.mean, estimate.se, estimate.ci_lower <= truth <= estimate.ci_upper]


def judged(found, truth):
    mean, se, covered = np.array(found).T[:3]
    bias = f"{100 * (mean.mean() - truth):+.2f} ± {100 * mean.std() / len(mean) ** 0.5:.2f}"
    return [f"{100 * truth:.1f}", bias, f"{se.mean() / mean.std():.2f}", f"{covered.mean():.1%}"]


def contrasts(setting, samples):
    truth = np.mean([setting.risk(z, 1) - setting.risk(z, 0) for z in range(3)])
    found = []
    for seed in range(samples):
        own = setting.fit(setting.sample(np.random.default_rng(seed))).contrast(*ARMS)
        found.append(figures(own, truth))
    return judged(found, truth)


def arms(setting, samples):
    """Unadjusted, where the arm alone drives censoring. Samples with no curve are left out."""
    rows, exposed, rates, lost = setting
    risks = -np.expm1(-np.array(rates))
    truth, found = risks[1] - risks[0], []
    for seed in range(samples):
        rng, x = np.random.default_rng(seed), np.arange(rows) < exposed
        dies, leaves = (rng.exponential(1 / np.array(each)[x * 1]) for each in (rates, lost))
        data = pd.DataFrame({"x": x * 1, "t": np.minimum(dies, leaves), "s": (dies < leaves) * 1})
        if data.t.max() > 1:
            res = cf.ceg("Surv(t, s) ~ x", data, horizon=1).fit(staging="saturated")
            own, curves = res.contrast(*ARMS), res.curves([1])
            hit = (curves.ci_lower <= risks) & (risks <= curves.ci_upper)
            if not np.isnan(by_hand := np.diff(curves.risk)[0]):
                found.append([*figures(own, truth), abs(own.mean - by_hand), *hit])
    off, *hits = np.array(found).T[3:]
    return [f"{np.mean(hits, axis=1).min():.1%}", *judged(found, truth), f"{off.max():.1e}"]


@dataclass(frozen=True)
class Mediated:
    """A trial in which the arm changes z, and z and age change the hazard. The horizon is 1.

    `blank` says what the chance of a missing status goes by.
    """

    rows: int
    blank: str = ""
    gaps: float = 0.0
    clusters: int = 0

    def sample(self, rng, n):
        x, age, hidden = rng.integers(2, size=n), rng.uniform(-1, 1, n), rng.integers(2, size=n)
        z, k = (rng.random(n) < 0.25 + 0.4 * x) * 1.0, rng.integers(max(self.clusters, 1), size=n)
        shared = rng.normal(0, 0.5, self.clusters)[k] if 0 < self.clusters < n else 0
        rate = 0.15 * np.exp(1.3 * z + 0.9 * age + 0.7 * hidden - 0.4 * x + shared)
        dies, lost = rng.exponential(1 / rate) ** 0.8, rng.exponential(2, n)
        data = pd.DataFrame({"x": x, "z": z, "age": age, "w": 1.0 + 2 * hidden, "k": k})
        data = data.assign(t=np.minimum(dies, lost), s=(dies < lost) * 1.0, y=-np.expm1(-rate))
        cause = {"": -99, "z": z, "age": age % 1, "weight": hidden}[self.blank]
        blank = rng.random(n) < 0.1 + 0.5 * cause
        return data.assign(s=data.s.mask(blank), z=data.z.mask(rng.random(n) < self.gaps))

    def truths(self):
        """The risk difference and the risk, in a million people, each a cluster of their own."""
        n = 1_000_000
        data = replace(self, clusters=self.clusters and n - 1).sample(np.random.default_rng(0), n)
        weight = data.w if self.blank == "weight" else np.ones(n)
        one, other = (np.average(data.y, weights=weight * (data.x == x)) for x in (1, 0))
        return one - other, (one + other) / 2

    def fit(self, data):
        design = {"weights": "w"} if self.blank == "weight" else {}
        design |= {"cluster": "k"} if self.clusters else {}
        formula = "Surv(t, s) ~ x > cut(age, [0]) > z"
        return cf.ceg(formula, data, horizon=1, missing="mar", **design).fit()


@dataclass(frozen=True)
class Later:
    """A trial whose last `node` is measured during follow-up, so that censoring causes it.

    `blank` names a column that a quarter of the rows lack. The horizon is 2.
    """

    node: str
    blank: str = ""
    rows: int = 2000

    def sample(self, rng, n):
        x, z = rng.integers(2, size=(2, n))
        responds, rate = rng.random(n) < 0.3 + 0.3 * x, 0.45 * np.exp(0.8 * z - 0.3 * x)
        dies, lost = rng.exponential(np.exp(0.9 * responds) / rate), rng.exponential(2, n)
        t = np.minimum(dies, lost)
        data = pd.DataFrame({"x": x, "z": z, "t": t, "s": (dies < lost) * 1, "y": dies <= 2})
        data["response"] = pd.Series(1.0 * responds).where(t > 0.7)
        data["transplant"] = rng.exponential(1.2 - 0.5 * x) < t
        if self.blank:
            data[self.blank] = data[self.blank].mask(rng.random(n) < 0.1 + 0.3 * x)
        return data

    def truth(self):
        data = self.sample(np.random.default_rng(0), 1_000_000)
        return np.diff(data.groupby("x").y.mean())[0]

    def fit(self, data):
        return cf.ceg(f"Surv(t, s) ~ z > x > {self.node}", data, horizon=2).fit()


LATER = {
    node + (blank and f", and {blank} has gaps"): Later(node, blank)
    for node in ("response", "transplant")
    for blank in ("", "z", "s")
}
BLANK = {
    "by z": Mediated(800, blank="z"),
    "by z, in 200 rows": Mediated(200, blank="z"),
    "by age within its bins": Mediated(1000, blank="age"),
    "by the weight": Mediated(1000, blank="weight"),
    "by age, and z has gaps": Mediated(800, blank="age", gaps=0.2),
    "by z, in 40 clusters": Mediated(1200, blank="z", clusters=40),
}


def later(setting, samples):
    truth, each = setting.truth(), (np.random.default_rng(1 + seed) for seed in range(samples))
    fits = (setting.fit(setting.sample(rng, setting.rows)) for rng in each)
    return judged([figures(res.contrast(*ARMS), truth) for res in fits], truth)


def mediated(setting, samples):
    """The contrast and the overall risk."""
    truths, found = setting.truths(), []
    for seed in range(samples):
        res = setting.fit(setting.sample(np.random.default_rng(1 + seed), setting.rows))
        own = [res.contrast(*ARMS), res.probability({"s": 1})]
        found.append(list(map(figures, own, truths)))
    return [x for each in map(judged, zip(*found, strict=True), truths) for x in each]


def stages(setting, samples):
    """Each stage against the true risk of its own rows, which are all censored alike."""
    covered = {"lowest": [], "highest": [], "all": []}
    risks = np.array([[setting.risk(z, x) for x in (0, 1)] for z in range(3)])
    alike = replace(setting, lost=(np.mean(setting.lost),) * 3, missing=False)
    for seed in range(samples):
        data = alike.sample(np.random.default_rng(seed))
        res = alike.fit(data)
        truth = pd.Series(risks[data.z, data.x]).groupby(res.groups(data).to_numpy()).mean()
        own = res.curves([1]).assign(truth=truth.to_numpy()).dropna().sort_values("risk")
        hit = own.truth.between(own.ci_lower, own.ci_upper).tolist()
        for name, some in (("lowest", hit[:1]), ("highest", hit[-1:]), ("all", hit)):
            covered[name] += some
    return [f"{np.mean(hits):.1%}" for hits in covered.values()]


def predictions(setting, samples):
    people = pd.DataFrame([(z, x) for z in range(3) for x in (0, 1)], columns=["z", "x"])
    truth = np.array([setting.risk(*person) for person in people.to_numpy()])
    people = people.assign(**{f"v{j}": 1 for j in range(setting.idle)})
    found = []
    for seed in range(samples):
        res = setting.fit(setting.sample(np.random.default_rng(seed)), missing="mar")
        own = res.get_prediction(people).summary_frame()
        found.append([own["mean"], (own.mean_ci_lower <= truth) & (truth <= own.mean_ci_upper)])
    mean, covered = np.mean(found, axis=0)
    bias = 100 * max(mean - truth, key=abs)
    return [f"{bias:+.1f}", f"{covered.mean():.1%}", f"{covered.min():.1%}"]


def noise(setting, samples):
    fits = (setting.fit(setting.sample(np.random.default_rng(s), True)) for s in range(samples))
    return [f"{np.mean([res.search.loc['s', 'stages'] == 1 for res in fits]):.1%}"]


JUDGED = ["Truth, points", "Bias", "se / sd", "Covered"]
PARTS = {
    "contrasts": (contrasts, SETTINGS, JUDGED),
    "arms": (arms, SMALL_ARMS, ["An arm covered", *JUDGED, "Off the curves by"]),
    "later": (later, LATER, JUDGED),
    "blanks": (mediated, BLANK, [*JUDGED, "Risk, %", *JUDGED[1:]]),
    "stages": (stages, SETTINGS, ["Lowest covered", "Highest", "All"]),
    "predictions": (predictions, SETTINGS, ["Worst bias, points", "Covered", "Worst person"]),
    "noise": (noise, SETTINGS, ["One stage"]),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cf.CEGWarning)
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for part in sys.argv[2:] or PARTS:
        measure, settings, columns = PARTS[part]
        rows = [[name, *measure(setting, samples)] for name, setting in settings.items()]
        table([part.capitalize(), *columns], rows)
