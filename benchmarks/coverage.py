"""How often 95% intervals cover a known truth, and how often noise is called dependence.

python -m benchmarks.coverage [multiple of the usual number of samples]
"""

import itertools
import sys
from collections import Counter

import numpy as np
from scipy.special import betaincinv

import cegformula as cf
from benchmarks.timing import table
from benchmarks.truths import RISKS, SHAPES, truth

ROWS = (500, 5_000)
# A constant truth gives few stages, which miss together, so it needs the most samples.
SAMPLES = {"staged": 80, "logistic": 80, "faint": 40, "constant": 200}
CLAIMS = ("positive", "strong", "very strong")


def simulate(kind, shape, risk, rows, samples, seed=0):
    """Figures by name, each with its standard error. Every sample has a truth of its own."""
    names = (kind, shape, risk, str(rows))
    rng = np.random.default_rng([seed, *" ".join(names).encode()])
    tallies = [one_sample(truth(kind, shape, RISKS[risk], rng), rows, rng) for _ in range(samples)]
    return {name: _ratio(*np.transpose([t[name] for t in tallies])) for name in tallies[0]}


def one_sample(known, rows, rng):
    """Each figure as a numerator and a denominator."""
    data = known.sample(rows, rng)
    fitted = cf.ceg(known.formula, data, event=1).fit()
    reached = data[~data.index.duplicated()]
    risks = known.risk[reached.index]
    figures = {}
    for name, results in ("averaged", fitted), ("conditional", fitted.conditional):
        frame = results.get_prediction(reached).summary_frame()
        lower, upper = frame["mean_ci_lower"].to_numpy(), frame["mean_ci_upper"].to_numpy()
        figures[f"situations {name}"] = _covered(lower, upper, risks)
        figures[f"width {name}"] = (upper - lower).sum(), len(risks)
        figures[f"stages {name}"] = _covered(*_stages(results, data, known))
    figures["width own"] = _own_widths(data).sum(), len(risks)
    if known.risk.min() == known.risk.max():
        log_bf, words = fitted.bayes_factors.loc["independent"]
        figures["claims"], figures["plain claims"] = (words in CLAIMS, 1), (log_bf > np.log(3), 1)
    return figures


def _stages(results, data, known):
    """The limits for the outcome's selected stages, and the true risk of the rows in each."""
    staged = results._fit.nodes[-1]
    cell = results.model._data.rows.cell
    stage = staged.stage[staged.situations.of_cell[cell]]
    risks = np.bincount(stage, known.risk[data.index]) / np.bincount(stage)
    # Straight from the posterior: `conf_int` would average every other node too.
    lower, upper = results._posterior.node(-1).stage_interval(0.05)
    return lower[:, results._fit.event], upper[:, results._fit.event], risks


def _own_widths(data):
    """Of each situation's Beta interval from its own rows, with Jeffreys' prior."""
    outcomes = data["y"].groupby(level=0)
    events, n = outcomes.sum().to_numpy(), outcomes.size().to_numpy()
    lower, upper = betaincinv(events + 0.5, n - events + 0.5, [[0.025], [0.975]])
    return upper - lower


def _covered(lower, upper, risks):
    return ((lower <= risks) & (risks <= upper)).sum(), len(risks)


def _ratio(top, bottom):
    ratio = top.sum() / bottom.sum()
    return ratio, np.sqrt(((top - ratio * bottom) ** 2).sum()) / bottom.sum()


def _coverage(found, what):
    (averaged, error), (conditional, _) = found[f"{what} averaged"], found[f"{what} conditional"]
    return f"**{100 * averaged:.1f}** ± {100 * error:.1f}", f"{100 * conditional:.0f}"


def main(multiple):
    rows, noise = [], Counter()
    for setting in itertools.product(SAMPLES, SHAPES, RISKS, ROWS):
        found = simulate(*setting, round(multiple * SAMPLES[setting[0]]))
        width = f"{found['width averaged'][0] / found['width own'][0]:.2f}"
        rows.append([*setting, *_coverage(found, "stages"), *_coverage(found, "situations"), width])
        print(*rows[-1], file=sys.stderr)
        for name in {"claims", "plain claims"} & set(found):
            noise[setting[1], name] += 100 * found[name][0] / len(RISKS) / len(ROWS)
    figures = ["Stages", "conditional", "Situations", "conditional", "Width"]
    table(["Truth", "Tree", "Outcome", "Rows", *figures], rows)
    claims = [[s, f"{noise[s, 'claims']:.1f}", f"{noise[s, 'plain claims']:.1f}"] for s in SHAPES]
    table(["Tree", "`evidence` claims dependence, %", "Plain Bayes factor over 3, %"], claims)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
