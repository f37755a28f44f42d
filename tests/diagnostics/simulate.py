"""Cohorts with a known reason for their missing values."""

import numpy as np
import pandas as pd
from scipy.special import expit

import cegformula as cf
from cegformula.diagnostics.findings import examine

SURVIVAL = {"mild": 0.9, "severe": 0.6}
SEVERE = np.array([0.2, 0.3, 0.45])  # by birth weight
FIGURES = {
    4: ("no evidence against MAR", "between"),
    5: ("no evidence against MCAR", "between"),
    6: ("evidence against MAR", "below all"),
    7: ("evidence against MAR", "by context"),
    8: ("evidence against MAR", "with one level"),
    9: ("evidence against MAR", "above all"),
}


def diagnostics(formula, data, **options):
    """Verdicts don't depend on the staging, so take the quickest one."""
    return cf.ceg(formula, data, **options).fit(staging="saturated").mar_diagnostics()


def regressors(formula, data, **options):
    """The earlier binary variables as signs, and the products of them that the MAR test chose."""
    fit = cf.ceg(formula, data, **options).fit(staging="saturated")._fit
    signs = 2.0 * data.filter(regex="^a").to_numpy() - 1
    crossed = examine(fit, 0.05)[0].test.crossed
    return np.column_stack([signs, *(signs[:, list(each)].prod(axis=1) for each in crossed)])


def coin(rng, p, n=None):
    return rng.random(len(p) if n is None else n) < p


def blank(values, missing):
    return np.where(missing, np.nan, values)


def figure(rng, number, n=20_000):
    """One of the mechanisms of Figures 4 to 9 of Barclay, Hutton and Smith, for `y ~ a > x`."""
    a = rng.integers(3, size=n)
    x = coin(rng, SEVERE[a])
    missing = coin(rng, np.full(n, 0.1) if number == 5 else np.array([0.2, 0.1, 0.05])[a])
    risk = np.where(x, SURVIVAL["severe"], SURVIVAL["mild"])
    when_missing = {6: 0.3, 7: np.where(a == 2, 0.3, risk), 8: SURVIVAL["severe"], 9: 0.98}
    y = coin(rng, np.where(missing, when_missing.get(number, risk), risk))
    return pd.DataFrame({"a": a, "x": blank(x, missing), "y": y})


def stratified(rng, strata, n, effect=0.0, opposite=False, mcar=False, base=-0.5, levels=2):
    """For `y ~ a > x`. Being missing adds `effect` to the log odds, or alternately subtracts it."""
    a = rng.integers(strata, size=n)
    lean = np.linspace(-1, 1, strata)[a]
    x = coin(rng, expit(lean))
    missing = coin(rng, expit(-1.4 + (0 if mcar else 0.5) * lean))
    sign = np.where(opposite & (a % 2 == 1), -1, 1)
    y = rng.binomial(
        levels - 1, expit(base + 0.7 * lean + 0.8 * (x - 0.5) + effect * sign * missing)
    )
    return pd.DataFrame({"a": pd.Categorical(a), "x": blank(x, missing), "y": y})


def deep(rng, width, n, effect=0.0, rarity=0.0):
    """Many earlier binary variables, and the formula that lists them."""
    earlier = rng.integers(2, size=(n, width))
    lean = (earlier - 0.5) @ np.linspace(0.2, 0.7, width)
    x = coin(rng, expit(lean))
    missing = coin(rng, expit(-1.2 - rarity + 0.7 * lean))
    y = coin(rng, expit(-0.8 - rarity + lean + 0.8 * x + effect * missing))
    names = [f"a{i}" for i in range(width)]
    data = pd.DataFrame(earlier, columns=names).assign(x=blank(x, missing), y=y)
    return f"y ~ {' > '.join(names)} > x", data


def interacting(rng, width, n, effect=0.0):
    """As `deep`, but two variables act only together, on both the blanks and the outcome."""
    earlier = rng.integers(2, size=(n, width))
    both, lean = earlier[:, 2] * earlier[:, -1], 0.3 * (earlier[:, :4] - 0.5).sum(axis=1)
    missing = coin(rng, expit(-2 + 2 * both - lean))
    y = coin(rng, expit(-1.5 + 1.8 * both + lean + effect * missing))
    names = [f"a{i}" for i in range(width)]
    data = pd.DataFrame(earlier, columns=names).assign(x=blank(coin(rng, 0.4, n), missing), y=y)
    return f"y ~ {' > '.join(names)} > x", data


def entangled(rng, n, sd):
    """Nine pairs of eight variables interact a little, alike on the blanks and on the outcome."""
    earlier = rng.integers(3, size=(8, n))
    pairs = [(i, j) for i in range(8) for j in range(i) if (i + j) % 3 == 0]
    lean = sum(rng.normal(0, sd, (3, 3))[earlier[i], earlier[j]] for i, j in pairs)
    data = pd.DataFrame(earlier.T).add_prefix("a").astype("category")
    data["x"] = blank(coin(rng, 0.4, n), coin(rng, expit(lean - 1.3)))
    return f"y ~ {' > '.join(data)}", data.assign(y=coin(rng, expit(lean - 1)))


def clustered(rng, clusters, size, effect=0.0):
    """For `y ~ a > x` with weights w. Centres differ in risk and, apart from that, in blanks."""
    centre, n = np.repeat(np.arange(clusters), size), clusters * size
    risky, careless = rng.normal(size=(2, clusters))[:, centre]
    a, x = rng.integers(3, size=n), coin(rng, 0.4, n)
    missing = coin(rng, expit(-1.5 + 0.3 * a + careless))
    y = coin(rng, expit(-1.2 + 0.3 * a + 0.7 * x + 0.7 * risky + effect * missing))
    w = rng.lognormal(0, 0.5, n) * np.where(y, 0.5, 1)
    return pd.DataFrame({"a": a, "x": blank(x, missing), "y": y, "w": w, "centre": centre})


def followed(rng, n, effect=0.0, width=1):
    """With censoring that depends on a, and on the blank itself. The horizon is 2."""
    earlier = rng.integers(2, size=(n, width))
    a, x = (earlier - 0.5).sum(axis=1) / np.sqrt(width), coin(rng, 0.4, n)
    missing = coin(rng, expit(-1.2 + 1.5 * a))
    time = rng.exponential(np.exp(1.5 - a - 0.5 * (x - 0.4) - effect * missing))
    end = rng.exponential(np.exp(1.5 - a - 0.7 * missing))
    data = pd.DataFrame(earlier).add_prefix("a").assign(x=blank(x, missing))
    formula = f"Surv(time, status) ~ {' > '.join(data)}"
    return formula, data.assign(time=np.minimum(time, end), status=time <= end)


def all_mcar(rng, width, n):
    """Binary variables that each bear on the outcome, and each lack 15% at random."""
    values = rng.integers(2, size=(n, width))
    y = coin(rng, expit(0.4 * (values - 0.5).sum(axis=1)))
    names = [f"x{i}" for i in range(width)]
    data = pd.DataFrame(blank(values, rng.random(values.shape) < 0.15), columns=names)
    return f"y ~ {' > '.join(names)}", data.assign(y=y)


def later_predictor(rng, n):
    """For `y ~ a > x > z`: missingness depends on z, which is complete."""
    a, x = rng.integers(3, size=n), coin(rng, 0.4, n)
    z = coin(rng, 0.3 + 0.3 * x)
    y = coin(rng, expit(-1.5 + 0.3 * a + x + 1.2 * z))
    return pd.DataFrame({"a": a, "x": blank(x, coin(rng, 0.1 + 0.3 * z)), "z": z, "y": y})


def binned(rng, n, effect=0.0):
    """For `y ~ cut(age, [60, 75]) > x`: missingness depends on the exact age."""
    age = rng.normal(66, 11, n)
    x = coin(rng, expit((age - 66) / 20))
    missing = coin(rng, expit(-1.2 + (age - 66) / 12))
    y = coin(rng, expit(-1.2 + (age - 66) / 9 + 0.7 * x + effect * missing))
    return pd.DataFrame({"age": age, "x": blank(x, missing), "y": y})


def chained(rng, n):
    """For `y ~ w > x`: x goes missing according to the recorded value of w."""
    w = coin(rng, 0.4, n)
    x = coin(rng, 0.2 + 0.5 * w)
    y = coin(rng, 0.1 + 0.4 * w + 0.3 * x)
    lacks_w = coin(rng, 0.25, n)
    lacks_x = coin(rng, np.where(lacks_w, 0.3, np.where(w, 0.6, 0.1)))
    return pd.DataFrame({"w": blank(w, lacks_w), "x": blank(x, lacks_x), "y": y})


# The true risk on each incomplete path of `chained`.
CHAINED_RISKS = {
    ("observed", 0, "missing"): 0.1 + 0.3 * 0.2,
    ("observed", 1, "missing"): 0.5 + 0.3 * 0.7,
    ("missing", "observed", 0): 0.1 + 0.4 * 0.4 * 0.3 / 0.6,
    ("missing", "observed", 1): 0.4 + 0.4 * 0.4 * 0.7 / 0.4,
    ("missing", "missing"): 0.1 + 0.4 * 0.4 + 0.3 * 0.4,
}


def selective(rng, n, odds_ratio, desert=0.0):
    """For `y ~ a > x`: x = 1 multiplies the odds of being missing. Also returns the true x."""
    a = rng.integers(3, size=n)
    x = coin(rng, SEVERE[a])
    y = coin(rng, 0.2 + 0.4 * x)
    missing = coin(
        rng, expit(-1.5 + 0.4 * a + 0.6 * y + desert * (a == 2) + np.log(odds_ratio) * x)
    )
    return pd.DataFrame({"a": a, "x": blank(x, missing), "y": y}), x
