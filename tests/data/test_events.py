"""The default event, and what happens when it is only a guess."""

import pandas as pd
import pytest

import cegformula as cf


def frame(levels, kind=list):
    y = [level for level in levels for _ in range(6)] + [levels[0]] * 6
    return pd.DataFrame({"x": ["a", "b"] * (len(y) // 2), "y": kind(y)})


def contrast(res):
    return res.contrast({"x": "a"}, {"x": "b"})


@pytest.mark.parametrize("kind", [list, pd.Categorical])
@pytest.mark.parametrize(
    "levels",
    [
        ["Yes", "no"],
        ["YES", "No", "maybe"],
        ["Y", "n"],
        ["TRUE", "false"],
        ["case", "control"],
        ["Case", "Control"],
        ["event", "no event"],
        ["Dead", "Not dead"],
        ["diabetic", "non-diabetic"],
        ["diabetic", "nondiabetic"],
        ["heart_attack", "no_heart_attack"],
        ["10", "2"],
        [1, 0],
        [2.5, 1.0],
        [True, False],
    ],
)
def test_words_and_numbers_settle_the_event(levels, kind):
    res = cf.ceg("y ~ x", frame(levels, kind)).fit()
    assert res.event == levels[0]
    assert contrast(res).mean == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("outcome", "kind", "event"),
    [
        ("y", lambda y: pd.Categorical(y, ["case", "control"], ordered=True), "control"),
        ("y", lambda y: pd.Categorical(y, ["control", "case"]), "case"),
        ("C(y, levels=['case', 'control'])", list, "control"),
        ("C(y, missing='lost')", lambda y: [None, *y[1:]], "case"),
        ("miss(y)", lambda y: [None, *y[1:]], "missing"),
    ],
)
def test_a_declared_order_keeps_its_last_level(outcome, kind, event):
    res = cf.ceg(f"{outcome} ~ x", frame(["case", "control"], kind)).fit()
    assert res.event == event
    contrast(res)


@pytest.mark.parametrize("kind", [list, pd.Categorical])
@pytest.mark.parametrize(
    ("levels", "event"),
    [(["died", "survived"], "survived"), (["no", "yes", "yes, twice"], "yes")],
)
def test_a_contrast_asks_for_an_event_that_was_guessed(levels, event, kind, tmp_path):
    res = cf.ceg("y ~ x", frame(levels, kind)).fit()
    assert res.event == event
    assert f"y = {event}" in str(res.summary())
    res.save(tmp_path / "fit.json")
    loaded = cf.load(tmp_path / "fit.json")
    for asked in (res, loaded, loaded.model.fit()):
        with pytest.raises(cf.CEGError, match=f"{levels[0]!r}, {levels[1]!r}.*event="):
            contrast(asked)
    contrast(cf.ceg("y ~ x", frame(levels, kind), event=event).fit())


def test_a_typo_does_not_become_a_contrasts_event():
    with pytest.raises(cf.DataError, match=r"'died', 'died\.', which differ only"):
        cf.ceg("y ~ x", frame(["alive", "died", "died."]))


def test_competing_events_in_words_are_a_guess():
    def fit(levels):
        data = frame(levels).assign(days=lambda d: d.index % 7 + 1)
        return cf.ceg("Surv(days, y, censored='alive') ~ x", data, horizon=4).fit()

    contrast(fit(["alive", "dead"]))
    with pytest.raises(cf.CEGError, match="'dead', 'transplant'.*event="):
        contrast(fit(["alive", "dead", "transplant"]))


@pytest.mark.parametrize(
    "twins", [["ex-smoker", "ex smoker"], ["ＮＯ", "NO"], ["don't", "don’t"], ["1-2", "1–2"]]
)
def test_levels_that_differ_by_punctuation_or_width_are_refused(twins):
    with pytest.raises(cf.DataError, match="differ only"):
        cf.ceg("y ~ x", frame(twins))
    assert len(cf.ceg("C(y) ~ x", frame(twins)).levels["y"]) == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "levels", [["A", "A+", "A-"], ["<5", ">5", "5"], ["1.5", "15", "1-5"], ["1", "0", "-1"]]
)
def test_signs_and_decimal_points_are_not_mere_punctuation(levels):
    assert not any("differ only" in note for note in cf.ceg("y ~ x", frame(levels)).fit().notes)


@pytest.mark.parametrize("early", ["I-II", "I/II", "I, II", "I & II", "I – II"])
def test_a_range_of_stages_is_no_misspelling_of_the_next(early):
    data = frame([f"Stage {early}", "Stage III"])
    for outcome in ("y", "I(y == 'Stage III')"):
        assert len(cf.ceg(f"{outcome} ~ x", data).levels["y"]) == 2


def test_genotypes_with_a_slash_may_be_compared():
    with pytest.warns(cf.CEGWarning, match="also holds 'A/A', 'a/a'"):
        cf.ceg("I(y == 'A/a') ~ x", frame(["A/A", "A/a", "a/a"]))


def test_a_comparison_refuses_a_twin_that_it_misses():
    with pytest.raises(cf.DataError, match=r"also holds 'died\.'"):
        cf.ceg("I(y == 'died') ~ x", frame(["alive", "died", "died."]))


def test_unordered_categories_that_end_in_no_are_only_a_guess():
    data = pd.DataFrame(
        {"y": pd.Categorical(["yes", "no"] * 20, ["yes", "no"]), "x": [0, 0, 1, 1] * 10}
    )
    res = cf.ceg("y ~ x", data).fit()
    assert "that level is a guess" in str(res.summary())
    with pytest.raises(cf.CEGError, match="event="):
        res.contrast({"x": 1}, {"x": 0})
