"""The real cohorts in ../shared/data, each with the formula that its source note gives."""

import pandas as pd

import cegformula as cf

FORMULAS = {
    "nhefs": "death ~ cut(age, [40, 60]) > sex > miss(hbp) > hbp",
    "nhanes": "diabetes ~ cut(age, [40, 60]) > miss(income) > income > cut(bmi, [25, 30])",
    "births14": "low_weight ~ married > miss(father_age) > cut(father_age, [30]) > preterm",
    "opt": "preterm ~ miss(bmi) > cut(bmi, [25, 30]) > group",
    "flchain": "death ~ cut(age, [60, 75]) > sex > miss(creatinine) > cut(creatinine, [1.2]) > flc",
    "pbc": "status ~ cut(age, [50]) > miss(cholesterol) > cut(cholesterol, [300])"
    " > cut(bilirubin, [2])",
    "nwtco": "relapse ~ stage > local > miss(central) > central",
    "titanic": "survived ~ pclass > sex > miss(age) > cut(age, [18, 50])",
    "airquality": "cut(ozone, [60]) ~ cut(temp, [80]) > miss(solar) > cut(solar, [200])",
    "crime": "visit2 ~ miss(visit1) > visit1",
    "chds": "admission ~ social > economic > events",
    "mersey": "survival ~ birthweight > miss(mental) > mental",
    "mersey_four_synthetic": "survival ~ birthweight > visual > mental",
}

# The same cohorts with five or more predictors.
WIDE_FORMULAS = {
    "nhefs": "death ~ cut(age, [40, 60]) > sex > race > education > income > hbp > diabetes > quit"
    " > exercise > cut(weight_change, [0, 5]) > alcohol",
    "nhanes": "diabetes ~ cut(age, [40, 60]) > sex > race > education > income > cut(bmi, [25, 30])"
    ' > depressed > active > smoke100 > when(smoke_now, smoke100 == "yes")',
    "births14": "low_weight ~ cut(mother_age, [25, 35]) > cut(father_age, [30]) > married"
    " > mother_race > smoker > cut(visits, [8]) > cut(weight_gain, [20, 40]) > sex > preterm",
    "opt": "preterm ~ clinic > cut(age, [25, 30]) > education > assistance > hypertension"
    " > cut(bmi, [25, 30]) > tobacco > prev_pregnancy > group",
    "flchain": "death ~ cut(age, [60, 75]) > sex > cut(sample_year, [1996, 1998])"
    " > cut(creatinine, [1.2]) > mgus > flc",
    "pbc": "status ~ cut(age, [50]) > sex > treatment > stage > edema > ascites > hepatomegaly"
    " > cut(cholesterol, [300]) > cut(copper, [70]) > cut(bilirubin, [2])",
    "nwtco": "relapse ~ study > I(age_months >= 24) > stage > local > central",
    "titanic": "survived ~ pclass > sex > cut(age, [18, 50]) > sibling_spouse > parent_child",
    "airquality": "cut(ozone, [60]) ~ month > cut(day, [15]) > cut(wind, [10]) > cut(temp, [80])"
    " > cut(solar, [200])",
}


def two_phase():
    """As in nwtco, a predictor is measured in the cases and in a sample of the rest."""
    whole = cf.datasets.load("nhefs")
    return whole.assign(quit=whole.quit.where((whole.death == "yes") | (whole.index % 4 == 0)))


def read(shared, name):
    """A cohort with one row per person."""
    data = pd.read_csv(shared / "data" / f"{name}.csv")
    if "count" in data:
        data = data.loc[data.index.repeat(data.pop("count"))].reset_index(drop=True)
    return data
