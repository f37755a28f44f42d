# %% [markdown]
# # Can the missing values be ignored when choosing a model?
#
# Values that are missing at random (MAR) can be ignored when estimating a model's parameters.
# Ramoni and Sebastiani (1998) showed that they can still mislead the choice between models.
# Their table has 2,000 cases, drawn with P(x1 = 1) = 0.57 where x2 = 1, and 0.50 where x2 = 2.

# %%
import numpy as np
import pandas as pd

import cegformula as cf

data = cf.datasets.load("ramoni_sebastiani")
pd.crosstab(data.x2, data.x1)

# %% [markdown]
# The complete table favours dependence, with the paper's Bayes factor of 3.45.

# %%
model = cf.ceg("x1 ~ x2", data, prior_size=4)
print(np.exp(model.score("saturated") - model.score("independent")))

# %% [markdown]
# ## One deletion
#
# The paper deletes x1 with probability 0.6 where x2 = 1, and 0.1 where x2 = 2. That is MAR,
# because x2 is always recorded. `compare_ignorability` treats the gaps in three ways:
#
# - **total** ignorability leaves out the rows that lack x1;
# - **partial** ignorability reweights the recorded rows to stand for all the rows (this is
#   cegformula's own derivation, since the paper leaves the remedy open);
# - **imputation** fills the gaps many times, and averages the probability of dependence.

# %%
rng = np.random.default_rng(0)
DELETED = np.array([0.6, 0.1])
incomplete = data.assign(x1=data.x1.mask(rng.random(len(data)) < DELETED[data.x2 - 1]))
model = cf.ceg("x1 ~ x2", incomplete, missing="mar", event=1, prior_size=4)
print(model.compare_ignorability())

# %% [markdown]
# ## The paper's study
#
# We repeat the deletion 400 times: on the paper's table, on fresh samples from its model, and on
# samples in which x1 is independent of x2, where picking dependence is a false positive. A count
# table is data too, which keeps this quick.

# %%
SAMPLES = 400
TABLE = pd.crosstab(data.x2, data.x1).to_numpy()
CELLS = pd.DataFrame({"x2": [1, 1, 2, 2, 1, 2], "x1": [1, 2, 1, 2, None, None]})


def counted(recorded, lost=(0, 0)):
    weights = [*np.ravel(recorded), *lost]
    return cf.ceg("x1 ~ x2", CELLS, freq_weights=weights, missing="mar", event=1, prior_size=4)


def favours_dependence(model):
    return model.score("saturated") > model.score("independent")


def delete(table, chances=DELETED):
    lost = rng.binomial(table, np.reshape(chances, (-1, 1)))
    return table - lost, lost.sum(axis=1)


def fresh(risks):
    events = rng.binomial(1000, risks)
    return np.column_stack([events, 1000 - events])


def picks(table):
    recorded, lost = delete(table)
    log_bf = counted(recorded, lost).compare_ignorability(rng)["log_bf"]
    scaled_up = np.round(1000 * recorded / recorded.sum(axis=1, keepdims=True))
    return {
        "complete data": favours_dependence(counted(table)),
        "total ignorability": log_bf["total"] > 0,
        "partial, scaled to the recorded rows": log_bf["partial"] > 0,
        "partial, scaled to all rows": favours_dependence(counted(scaled_up)),
        "multiple imputation": log_bf["imputation"] > 0,
    }


sources = {
    "the paper's table": lambda: TABLE,
    "fresh samples": lambda: fresh([0.57, 0.50]),
    "x1 independent": lambda: fresh([0.535, 0.535]),
}
shares = {
    name: pd.DataFrame([picks(source()) for _ in range(SAMPLES)]).mean()
    for name, source in sources.items()
}
print("Picks dependence (%)", (100 * pd.DataFrame(shares)).round(1).to_string(), sep="\n")

# %% [markdown]
# The paper has 37% for total ignorability on its table, and 74% for complete fresh samples. With
# 400 repetitions, a share near a half has a standard error of 2.5 points.
#
# Imputation, and scaling up to all the rows, seem to win the power back. The last column shows
# the price: they count rows that they don't have, and find dependence more often where there is
# none. So cegformula's partial ignorability scales back to the recorded rows.
#
# ## Lost information, or bias?
#
# With 400 and 900 recorded rows, the difference between the two risks is as precise as with 554
# and 554. Deleting completely at random down to that size does about as much harm:

# %%
alike = [favours_dependence(counted(*delete(TABLE, 1 - 0.554))) for _ in range(SAMPLES)]
print(f"{np.mean(alike):.1%}")

# %% [markdown]
# So most of the fall is lost information, which no method can restore. The real bias is in what
# the independence model predicts. It pools the recorded rows, and those with x2 = 1 are too few
# among them. The true marginal risk is 0.535.

# %%
risks = []
for _ in range(SAMPLES // 2):
    model = counted(*delete(fresh([0.57, 0.50])))
    fits = {way: model.fit(staging="independent", ignorability=way) for way in ("total", "partial")}
    risks.append({way: res.probability({"x1": 1}).mean for way, res in fits.items()})
print(pd.DataFrame(risks).agg(["mean", "sem"]).round(4))

# %% [markdown]
# Partial ignorability removes that bias.
#
# ## A MAR analysis beside the informed one
#
# In the NHEFS cohort, high blood pressure is unrecorded for half the smokers. By default the
# contrast below uses the rows that have it. `missing="mar"` uses them all, and its interval allows
# for the values that it had to fill in.

# %%
nhefs = cf.datasets.load("nhefs")
res = cf.ceg("death ~ cut(age, [40, 60]) > hbp > sex", nhefs).fit()
for missing in ("recorded", "mar"):
    print(res.contrast({"sex": "male"}, {"sex": "female"}, missing=missing), end="\n\n")

# %% [markdown]
# Both rest on assumptions. `res.mar_diagnostics()` says whether the data speak against MAR, and
# `res.impute(nhefs)` gives completed frames for any other analysis.
