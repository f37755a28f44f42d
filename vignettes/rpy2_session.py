# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # R and Python in one session
#
# This needs R and `pip install 'cegformula[r]'`, and no R package. `attach()` gives the R that
# rpy2 runs all of cegformula's R functions and data sets.

# %%
import tempfile
from pathlib import Path

import rpy2.robjects as ro

import cegformula as cf
from cegformula.rbridge import attach

attach()

# %% [markdown]
# ## An analysis in R
#
# High blood pressure is unrecorded for about half of the smokers in NHEFS.

# %%
ro.r("""
breaks <- c(40, 60)
res <- fit(ceg(death ~ cut(age, breaks) / sex / miss(hbp) / hbp, nhefs))
print(summary(res))
""")

# %% [markdown]
# ## R's data frames and formulas in Python
#
# `cf.ceg` takes them as they are, with each `NA` and the order of each factor.

# %%
air = ro.r("airquality")
res = cf.ceg(ro.Formula("cut(Ozone, c(60)) ~ cut(Temp, c(80)) / qcut(Solar.R, 2)"), air).fit()
print(res.model.missing_patterns())
print(res.predict(air).head())

# %% [markdown]
# ## A fit from one language in the other

# %%
with tempfile.TemporaryDirectory() as folder:
    path = str(Path(folder, "fit.json"))
    ro.r("function(path) invisible(ceg_save(res, path))")(path)
    print(cf.load(path).mar_diagnostics().tests)
