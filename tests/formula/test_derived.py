import pandas as pd
import pytest

from cegformula.errors import CEGError
from cegformula.formula import derive

FRAME = pd.DataFrame(
    {
        "visual": ["bad", "good", None, "bad", None, "good"],
        "mental": ["severe", "severe", "severe", None, None, "mild"],
        "stage": [1, 2, 3, 1, None, 3],
    }
).astype("category")
for name in ("visual", "mental"):
    FRAME[f"miss({name})"] = FRAME[name].isna().map({False: "observed", True: "missing"})


def column(text):
    (values,) = derive(text, FRAME, None).values()
    return [None if pd.isna(value) else value for value in values]


def test_count_tells_missing_apart():
    text = 'count(visual == "bad", mental == "severe")'
    assert column(text) == ["2", "1", "1, 1 missing", "1, 1 missing", "0, 2 missing", "0"]
    order = ["0", "0, 2 missing", "1", "1, 1 missing", "2"]
    assert derive(text, FRAME, None)[text].categories.tolist() == order


def test_a_skipped_question_is_not_counted_as_missing():
    frame = pd.DataFrame({"miss(x)": [None, "refused", "observed"], "x": [None, None, "yes"]})
    (values,) = derive("count(x == 'yes')", frame, None).values()
    assert list(values) == ["0", "0, 1 missing", "1"]
    (values,) = derive("count(x == 'yes')", frame[["x"]], None).values()
    assert list(values) == ["0", "0", "1"]


def test_other_terms():
    assert column("miss(visual)").count("missing") == 2
    assert column("I(stage > 1)") == [False, True, True, False, None, True]
    assert column("cut(stage, [2], labels=['a', 'b'])") == ["a", "a", "b", "a", None, "b"]
    assert column('I(visual == "bad" | mental == "severe")') == [*[True] * 4, None, False]
    assert list(derive(["visual > miss(mental)", "stage"], FRAME, None)) == [
        "visual",
        "miss(mental)",
        "stage",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('count(visual == "Bad")', "Did you mean 'bad'"),
        ('count(visul == "bad")', "Did you mean 'visual'"),
        ("count(visual)", "true or false"),
        ("stage ~ visual", "terms only"),
        ("cut(visual, [1])", "numbers"),
    ],
)
def test_errors(text, words):
    with pytest.raises(CEGError, match=words):
        derive(text, FRAME, None)
