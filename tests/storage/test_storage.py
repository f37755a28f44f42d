import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cegformula as cf
from cegformula import storage

NHEFS = "death ~ cut(age, [40, 60]) > miss(income) > income > quit"
VERSION_1 = Path(__file__).parents[1] / "files" / "version_1.json"
VERSION_2 = VERSION_1.with_name("version_2.json")


def fits():
    data, opt = cf.datasets.load("nhefs"), cf.datasets.load("opt")
    model = cf.ceg(NHEFS, data)
    rule = cf.apart("death", {"quit": "yes"}, {"quit": "no"}, odds=0.1)
    intervals = data.assign(band=pd.cut(data.age, [0, 45, 99]), male=data.sex == "male")
    return {
        "default": model.fit,
        "conditional": lambda: model.fit(rng=5).conditional,
        "free": lambda: model.fit(staging="free"),
        "thresholds": cf.ceg("death ~ cut(age) > income", data).fit,
        "reduced splits": lambda: model.fit().reduce(max_bayes_factor=100).results,
        "rules": lambda: model.fit(score="bic", rules=[rule]),
        "fixed": lambda: model.fit(staging={"quit": model.fit().staging["quit"]}),
        "table": cf.ceg(NHEFS, data, prior=model.prior_table().assign(weight=2.0)).fit,
        "observed": cf.ceg(NHEFS, data, paths="observed", prior="edges").fit,
        "order": cf.ceg("death ~ quit + sex + qcut(age, 3)", data, max_parents=2).fit,
        "mar": cf.ceg("death ~ income > sex", data, missing="mar").fit,
        "partial": lambda: cf.ceg("preterm ~ group", opt, missing="mar").fit(
            ignorability="partial"
        ),
        "when": cf.ceg(
            'preterm ~ prev_pregnancy > when(prev_preterm, prev_pregnancy == "yes")', opt
        ).fit,
        "intervals": cf.ceg("death ~ band > male", intervals).fit,
        "reduced": lambda: model.fit(staging="free").reduce(max_bayes_factor=20).results,
    }, pd.concat([intervals[:300], opt[:300].drop(columns=["age", "education"])], axis=1)


FITS, NEW_ROWS = fits()


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_gives_the_same_summary_and_predictions(name, tmp_path):
    res = FITS[name]()
    res.save(tmp_path / "fit.json")
    loaded = cf.load(tmp_path / "fit.json")
    assert loaded.summary().as_text() == res.summary().as_text()
    pd.testing.assert_series_equal(loaded.predict(NEW_ROWS), res.predict(NEW_ROWS), rtol=1e-12)
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "fit.json").read_text()


def test_a_version_1_file_still_opens():
    res = cf.load(VERSION_1)
    assert res.log_marginal_likelihood == pytest.approx(-3727.0900602, abs=5e-8)
    assert "97.9 (97.0, 98.7)" in res.summary().as_text()
    row = pd.DataFrame({"birthweight": ["normal"], "mental": [None]})
    assert res.conditional.predict(row).tolist() == pytest.approx([0.311], abs=5e-4)


def test_a_version_2_file_still_opens():
    res, data = cf.load(VERSION_2), cf.datasets.load("nhefs")
    deaths = res.stages.query("node == 'death' and edge == 'yes'")
    assert set(res.search["method"]) == {"splits"}
    assert deaths.description.iloc[0] == "age <= 40"
    assert (
        deaths["count"].tolist() == (data.death == "yes").groupby(res.groups(data)).sum().tolist()
    )


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2])
def test_a_file_opens_after_another_tool_has_rewritten_its_whole_numbers(path, tmp_path):
    def whole(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    rewritten = json.dumps(json.loads(path.read_text(), parse_float=whole), indent=1)
    assert ".0," in path.read_text() and ".0," not in rewritten
    (tmp_path / "fit.json").write_text(rewritten)
    pd.testing.assert_frame_equal(cf.load(tmp_path / "fit.json").stages, cf.load(path).stages)


def test_the_file_holds_no_rows(mersey_fit, tmp_path):
    mersey_fit.save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 2 * mersey_fit.nobs
    with pytest.raises(cf.CEGError, match="rows"):
        cf.load(tmp_path / "fit.json").predict()


def test_own_functions_come_from_the_caller_and_never_the_file(tmp_path):
    def old(age):
        return age > 50

    data = cf.datasets.load("nhefs")
    res = cf.ceg("death ~ old(age)", data).fit()
    res.save(tmp_path / "fit.json")
    with pytest.raises(cf.CEGError, match="eval_env"):
        cf.load(tmp_path / "fit.json").predict(data)
    assert cf.load(tmp_path / "fit.json", eval_env=0).predict(data).equals(res.predict(data))


def test_a_failed_save_leaves_the_old_file(mersey_fit, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "fit.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"fit\.json"):
        mersey_fit.save(tmp_path / "fit.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_over_a_private_file_keeps_it_private(mersey_fit, tmp_path):
    (tmp_path / "fit.json").touch(mode=0o600)
    before = (tmp_path / "fit.json").stat().st_mode
    mersey_fit.save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_mode == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-50], "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "{}", "not a saved fit"),
        (lambda text: text.replace('"version":1', '"version":3'), "Upgrade"),
        (lambda text: text.replace("699.0", "698.0"), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(edit, message, tmp_path):
    (tmp_path / "fit.json").write_text(edit(VERSION_1.read_text()))
    with pytest.raises(cf.DataError, match=message):
        cf.load(tmp_path / "fit.json")


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


JUNK = [
    None,
    -1,
    0,
    1,
    7,
    10**30,
    1.5,
    float("nan"),
    "",
    "x",
    "__import__('os')",
    [],
    [[]],
    {},
    True,
]


@settings(max_examples=300)
@given(st.data())
def test_only_our_errors_come_from_a_fuzzed_file(tmp_path_factory, data):
    document = json.loads(data.draw(st.sampled_from([VERSION_1, VERSION_2])).read_text())
    part = document["fit"] if data.draw(st.booleans()) else document["fit"]["nodes"]
    owner, key = data.draw(st.sampled_from(list(places(part))))
    owner[key] = data.draw(st.sampled_from(JUNK))
    document["version"] = storage.VERSION
    document["sha256"] = storage.checksum(document["fit"])
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps(document))
    try:
        res = cf.load(path)
    except cf.CEGError:
        return
    assert res.conditional.params.between(0, 1).all()


@pytest.mark.parametrize("n", [12, 60, 300])
def test_a_saved_fit_has_no_person_s_own_measurement(tmp_path, n):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(50, 10, n), "b": rng.random(n), "y": np.arange(n) % 2})
    data.loc[0, "a"] = 117.25
    cf.ceg("y ~ cut(a, [50, 110]) > cut(b, [0.5])", data).fit().save(tmp_path / "fit.json")
    centres = json.loads((tmp_path / "fit.json").read_text())["fit"]["finer"]["centres"]
    assert centres[0][-1] == 110
    assert not np.isin(np.concatenate(centres).round(9), data[["a", "b"]].round(9)).any()
