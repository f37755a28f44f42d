"""Cross-validated log-loss of `predict` against main-effects logistic regression.

Run as `python -m benchmarks.cross_validation FOLDER`, where FOLDER holds the cohorts' CSV files.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

import cegformula as cf
from benchmarks.timing import table

FOLDS = 10
# The outcome and then the predictors, with the cut points of each numeric one.
COHORTS = {
    "nhefs": {"death": 0, "age": [40, 60], "sex": 0, "hbp": 0, "income": 0, "quit": 0, "race": 0},
    "nhanes": {
        **{"diabetes": 0, "age": [40, 60], "income": 0, "bmi": [25, 30], "sex": 0},
        **{"race": 0, "active": 0},
    },
    "births14": {
        **{"low_weight": 0, "married": 0, "father_age": [30], "preterm": 0, "smoker": 0},
        **{"visits": [10], "sex": 0},
    },
    "opt": {
        **{"preterm": 0, "bmi": [25, 30], "group": 0, "clinic": 0, "hypertension": 0},
        **{"tobacco": 0, "education": 0},
    },
    "flchain": {
        **{"death": 0, "age": [60, 75], "sex": 0, "creatinine": [1.2], "flc": 0},
        **{"mgus": 0, "sample_year": [1996]},
    },
    "pbc": {
        **{"status": 0, "age": [50], "cholesterol": [300], "bilirubin": [2], "edema": 0},
        **{"stage": 0, "sex": 0},
    },
    "nwtco": {
        **{"relapse": 0, "stage": 0, "local": 0, "central_truth": 0, "age_months": [24, 48]},
        "study": 0,
    },
    "titanic": {
        **{"survived": 0, "pclass": 0, "sex": 0, "age": [18, 50], "sibling_spouse": 0},
        "parent_child": 0,
    },
    "airquality": {
        **{"ozone": [60], "temp": [80], "solar": [200], "wind": [10], "month": [6, 8]},
        "day": [15],
    },
}


def read(folder, name, predictors):
    """The rows with a recorded outcome, as categories. The outcome comes first."""
    data = pd.read_csv(Path(folder) / f"{name}.csv")
    columns = {
        column: pd.cut(data[column], [-np.inf, *cuts, np.inf], labels=False)
        if cuts
        else data[column]
        for column, cuts in list(COHORTS[name].items())[: 1 + predictors]
    }
    frame = pd.DataFrame(columns)
    return frame.dropna(subset=frame.columns[0]).astype("category").reset_index(drop=True)


def logistic(design, outcome, train):
    """Each row's log-probabilities, under a ridge penalty of 1 as in scikit-learn's default."""
    taken = pd.get_dummies(outcome).to_numpy(float)
    # Two free columns count the penalty on their difference half.
    ridge = np.r_[0, np.ones(design.shape[1] - 1)][:, None] * (2 if taken.shape[1] == 2 else 1)

    def loss(flat):
        slopes = flat.reshape(design.shape[1], -1)
        logs = log_softmax(design[train] @ slopes, axis=1)
        gradient = design[train].T @ (np.exp(logs) - taken[train]) + ridge * slopes
        return (ridge * slopes**2).sum() / 2 - (taken[train] * logs).sum(), gradient.ravel()

    start = np.zeros(design.shape[1] * taken.shape[1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return log_softmax(design @ best.reshape(design.shape[1], -1), axis=1)


def log_losses(frame, folds=FOLDS):
    """The mean held-out log-loss of cegformula, and of logistic regression."""
    outcome = frame.iloc[:, 0]
    terms = [f"C({name}, levels={frame[name].cat.categories.tolist()})" for name in frame]
    formula = f"{terms[0]} ~ {' > '.join(terms[1:])}"
    dummies = pd.get_dummies(frame.iloc[:, 1:], dummy_na=True).to_numpy(float)
    design = np.column_stack([np.ones(len(frame)), dummies])
    fold = np.random.default_rng(0).permutation(len(frame)) % folds
    logs = np.zeros((2, len(frame), len(outcome.cat.categories)))
    for held in (fold == k for k in range(folds)):
        risks = cf.ceg(formula, frame[~held]).fit().predict(frame[held]).to_numpy()
        logs[0, held] = np.log(risks if risks.ndim == 2 else np.column_stack([1 - risks, risks]))
        logs[1, held] = logistic(design, outcome, ~held)[held]
    return -logs[:, np.arange(len(frame)), outcome.cat.codes].mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", cf.CEGWarning)
    rows = []
    for name in COHORTS:
        for frame in (read(folder, name, 4), read(folder, name, 6)):
            ours, theirs = log_losses(frame)
            figures = f"{ours:.4f}", f"{theirs:.4f}", f"{100 * (ours / theirs - 1):+.1f}%"
            rows.append([name, frame.shape[1] - 1, *figures])
    table(["Cohort", "Predictors", "cegformula", "Logistic regression", "Difference"], rows)


if __name__ == "__main__":
    main()
