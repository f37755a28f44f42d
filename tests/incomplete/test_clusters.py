import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import expit, ndtr
from scipy.stats import norm

import cegformula as cf
from cegformula.incomplete.clusters import _Recorded

CLUSTERS, SIZE = 100, 20
CENTRE = np.arange(CLUSTERS * SIZE) // SIZE


@pytest.fixture(scope="module")
def study():
    """A measurement that runs in centres, and the size of each, which its risk rises with."""
    rng = np.random.default_rng(0)
    shared, beds = rng.normal(size=(2, CLUSTERS))[:, CENTRE]
    y = rng.random(len(CENTRE)) < expit(beds)
    lab = shared + rng.normal(size=len(CENTRE))
    return pd.DataFrame({"centre": CENTRE, "beds": beds, "lab": lab, "y": y * 1})


def imputed(study, name, gap, **options):
    data = study.assign(**{name: study[name].mask(gap)})
    res = cf.ceg(f"y ~ cut({name}, [0])", data, cluster="centre").fit()
    return res.impute(data, 20, **options)


def between(data):
    """The share of the measurement's variance that lies between the centres' means."""
    return data.lab.groupby(data.centre).mean().var() / data.lab.var()


def test_centres_that_never_measured_a_variable_differ_as_much_as_the_others(study):
    gap = CENTRE % 2 == 0
    found = np.mean([between(frame[gap]) for frame in imputed(study, "lab", gap)])
    assert found == pytest.approx(between(study[~gap]), abs=0.1)  # row by row it is 0.05


def test_a_gap_is_filled_from_the_rest_of_its_centre(study):
    gap = np.arange(len(study)) % 2 == 0
    drawn = np.mean([frame.lab for frame in imputed(study, "lab", gap)], axis=0)
    mates = study.lab.mask(gap).groupby(CENTRE).transform("mean")
    # Ten mates and a correlation of a half: the best prediction has a slope of 10 / 11.
    assert np.polyfit(mates[gap], drawn[gap], 1)[0] == pytest.approx(10 / 11, abs=0.15)


def test_a_centres_property_is_one_value_that_keeps_its_link_to_the_outcome(study):
    whole = CENTRE % 3 == 0
    frames = imputed(study, "beds", whole | (np.arange(len(study)) % 4 == 0))
    for frame in frames:
        assert frame.groupby("centre").beds.nunique().max() == 1
        assert frame.beds[~whole].equals(study.beds[~whole])
    found = np.mean([frame[whole].beds.corr(frame.y) for frame in frames])
    assert found == pytest.approx(study[whole].beds.corr(study.y), abs=0.08)


def test_a_shift_moves_a_property_for_whole_centres(study):
    data = study.assign(large=(study.beds > 0).mask(CENTRE % 3 == 0))
    res = cf.ceg("y ~ large", data, cluster="centre").fit()
    mar, shifted = (res.impute(data, 1, odds_ratios={"large": {True: r}})[0] for r in (1, 50))
    assert shifted.groupby("centre").large.nunique().max() == 1
    assert (shifted.large >= mar.large).all() and shifted.large.sum() > mar.large.sum()
    with pytest.raises(cf.CEGError, match="needs the column centre"):
        res.impute(data.drop(columns="centre"))


def test_centres_that_lack_a_variable_add_nothing_to_the_precision_of_its_share(study):
    data = study.assign(high=(study.lab > 0).mask(CENTRE % 2 == 0))
    res = cf.ceg("y ~ high", data, cluster="centre").fit()
    row, recorded = res.sensitivity({"high": True}, None, [1]), res.probability({"high": True})
    width = (row.ci_upper - row.ci_lower)[0] / (recorded.ci_upper - recorded.ci_lower)
    assert width == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("ones", "zeros"), [(1, 0), (0, 3), (40, 60)])
def test_a_clusters_effect_has_the_posterior_that_integration_gives(ones, zeros):
    def density(u, power):
        chance = ndtr(np.sqrt(2) * -0.7 + u)
        return u**power * norm.pdf(u) * (2 * chance) ** ones * (2 - 2 * chance) ** zeros

    whole, first = (quad(density, -6, 6, (power,), points=[0.7])[0] for power in (0, 1))
    rows = _Recorded(
        np.array([[-40, -0.7], [-0.7, 40]]), np.array([ones, zeros]), np.zeros(2, int), 1
    )
    mean, _, log_likelihood = rows.posterior(1.0)
    assert mean[0] == pytest.approx(first / whole, abs=0.03)
    assert log_likelihood[0] + (ones + zeros) * np.log(2) - np.log(2 * np.pi) / 2 == pytest.approx(
        np.log(whole), abs=0.03
    )
