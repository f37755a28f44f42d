import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cegformula as cf


@pytest.fixture(scope="module")
def res(nhefs):
    return cf.ceg("death ~ cut(age, [40, 60]) > sex > income > quit", nhefs).fit()


@pytest.mark.parametrize("scale", ["difference", "conditional_odds_ratio"])
def test_each_row_is_a_contrast_with_the_reference(res, scale):
    table = res.effects(scale, {"income": "high"}).set_index(["node", "level"])
    assert list(table) == ["n", "count", "crude", "mean", "ci_lower", "ci_upper", "adjusted_for"]
    assert len(table) == 3 + 2 + 3 + 2
    own = res.contrast({"income": "low"}, {"income": "high"}, scale=scale)
    row = table.loc["income", "low"]
    assert row["mean":"ci_upper"].tolist() == pytest.approx(
        [own.mean, own.ci_lower, own.ci_upper], rel=1e-12
    )
    assert table.loc[("income", "high"), "mean"] == (scale != "difference")
    assert table.loc["quit", "adjusted_for"].tolist() == ["age, sex, income"] * 2


def test_counts_and_crude_effects_are_those_of_a_cross_tabulation(res, nhefs):
    rows = res.effects("ratio").query("node == 'income'").set_index("level")
    died = (nhefs["death"] == "yes").groupby(nhefs["income"], observed=True)
    assert rows["n"].to_dict() == died.size().to_dict()
    assert rows["count"].to_dict() == died.sum().to_dict()
    assert rows["crude"].to_dict() == pytest.approx((died.mean() / died.mean()["low"]).to_dict())


def test_levels_without_rows_or_events_are_shown_as_such():
    data = pd.DataFrame({"a": list("bbccd"), "y": [0, 1, 0, 1, 0], "n": [20, 5, 10, 10, 30]})
    res = cf.ceg("y ~ C(a, levels=['a', 'b', 'c', 'd'])", data, freq_weights="n").fit()
    np.testing.assert_allclose(res.effects("ratio")["mean"], [np.nan, 1, 2.5, 0])
    ax = res.plot_effects("ratio")
    words = [text.get_text() for text in ax.texts]
    assert {"no estimate", "reference", "0/30"} <= set(words) and ax.get_xscale() == "log"
    assert ax.get_xlim()[0] > 0.01
    plt.close(ax.figure)
    with pytest.raises(cf.CEGError, match="another reference"):
        res.effects(reference={"a": "a"})


@pytest.mark.parametrize("reference", ["low", {"death": "no"}, {"income": ["low", "high"]}])
def test_a_bad_reference_is_explained(res, reference):
    with pytest.raises(cf.CEGError, match="one level each"):
        res.effects(reference=reference)
