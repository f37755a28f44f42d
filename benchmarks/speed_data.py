"""Large data: ten million pandas rows, Parquet through DuckDB and polars, and extreme shapes.

python -m benchmarks.speed_data [pandas] [parquet] [limits] [--rows 100000000]

Peak memory is read from Linux's /proc, and each figure of it comes from a fresh process.
"""

import argparse
import multiprocessing
import re
import resource
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cegformula as cf
from benchmarks.timing import best, duration, table

CAP = 4 * 10**9
BREAKS = {"age": (40, 60), "bmi": (25, 30)}
PARQUET_CASES = {
    "y ~ sex > region > income": ["sex", "region", "income", "y"],
    "y ~ cut(age, [40, 60]) > sex > miss(income) > income": ["age", "sex", "income", "y"],
    "y ~ cut(bmi, [25, 30]) > sex > region": ["bmi", "sex", "region", "y"],
    "y ~ cut(age, [40, 60]) > cut(bmi, [25, 30]) > sex": ["age", "bmi", "sex", "y"],
    "y ~ cut(bmi, [25, 30]) > sex > miss(income) > income": ["bmi", "sex", "income", "y"],
}


def cohort(rows, seed=0):
    """Five categorical columns (income is a tenth missing), whole years, and an unrounded bmi."""
    rng = np.random.default_rng(seed)

    def categorical(codes, labels):
        return pd.Categorical.from_codes(codes.astype(np.int8), labels)

    age, income = rng.integers(20, 80, rows), rng.integers(0, 3, rows)
    risk = 0.05 + 0.002 * age + 0.03 * income
    income[rng.random(rows) < 0.1] = -1
    return pd.DataFrame(
        {
            "age": age,
            "bmi": rng.lognormal(3.25, 0.18, rows),
            "sex": categorical(rng.integers(0, 2, rows), ["female", "male"]),
            "region": categorical(rng.integers(0, 4, rows), ["north", "east", "south", "west"]),
            "smoker": categorical(rng.integers(0, 2, rows), ["no", "yes"]),
            "income": categorical(income, ["low", "middle", "high"]),
            "y": categorical(rng.random(rows) < risk, ["no", "yes"]),
        }
    )


def in_a_fresh_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def peak_memory():
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()).group(1)
    return f"{int(kilobytes) * 1024 / 1e9:.2f} GB"


def measure_pandas(rows):
    frame = cohort(rows).drop(columns=list(BREAKS))

    def fit():
        return cf.ceg("y ~ sex > region > smoker > income", frame).fit()

    ours = best(fit)
    tracemalloc.start()
    fit()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    peer = best(lambda: frame.groupby(list(frame), observed=True, dropna=False).size(), 3)
    return ours, peer, memory


def pandas_rows():
    measured = {rows: measure_pandas(rows) for rows in (10**6, 10**7)}
    lines = [
        [
            f"{rows:,}",
            duration(ours),
            duration(peer),
            f"{ours / peer:.2f}",
            f"{memory / 1e6:.1f} MB",
        ]
        for rows, (ours, peer, memory) in measured.items()
    ]
    growth = np.divide(measured[10**7], measured[10**6])
    lines.append(["growth", f"{growth[0]:.1f}x", f"{growth[1]:.1f}x", "", f"{growth[2]:.1f}x"])
    table(["Categorical rows", "Fit", "`groupby().size()`", "Ratio", "Fit's memory"], lines)


def write_parquet(folder, rows):
    """Files of a million rows. Each is the same sample, which no engine can take advantage of."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    part = pa.table(cohort(min(rows, 10**6)))
    first = Path(folder) / "0.parquet"
    pq.write_table(part, first, row_group_size=250_000, store_schema=False)
    for i in range(1, rows // len(part)):
        first.with_stem(str(i)).write_bytes(first.read_bytes())


def measure_engine(engine, files, formula, columns):
    if engine == "duckdb":
        import duckdb

        frame = duckdb.read_parquet(files)
        keys = ", ".join(
            " + ".join(f"({c} > {at})::int" for at in BREAKS.get(c, ())) or c for c in columns
        )

        def group():
            return frame.aggregate(f"{keys}, count(*)", keys).fetchall()
    else:
        import polars as pl

        frame = pl.scan_parquet(files)
        keys = [
            sum((pl.col(c) > at).cast(pl.Int8) for at in BREAKS[c]).alias(c) if c in BREAKS else c
            for c in columns
        ]

        def group():
            return frame.group_by(keys).len().collect(engine="streaming")

    cf.ceg(formula, frame.limit(10_000)).fit()  # imports and compiling are not the rows' cost
    ours = best(lambda: cf.ceg(formula, frame).fit(), 1)
    memory = peak_memory()
    peer = best(group, 1)
    return duration(ours), duration(peer), f"{ours / peer:.2f}", memory


def parquet_rows(rows):
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(folder, rows)
        files = f"{folder}/*.parquet"
        lines = [
            [
                f"`{formula}`",
                engine,
                *in_a_fresh_process(measure_engine, engine, files, formula, by),
            ]
            for formula, by in PARQUET_CASES.items()
            for engine in ("duckdb", "polars")
        ]
    table([f"{rows:,} rows of Parquet", "Engine", "Fit", "Its group-by", "Ratio", "Peak"], lines)


def measure_shape(variables, formula, rows):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    warnings.simplefilter("ignore", cf.CEGWarning)
    rng = np.random.default_rng(0)
    columns = {
        f"x{i}": rng.choice([0, 1, np.nan], rows, p=[0.5, 0.45, 0.05]) for i in range(variables)
    }
    frame = pd.DataFrame(columns or {"x": rng.permutation(rows) / 7})
    frame["y"] = rng.random(rows) < 0.3
    start = time.perf_counter()
    try:
        answer = f"a fit of {len(cf.ceg(formula, frame).fit().search)} nodes"
    except cf.CEGError as error:
        answer = type(error).__name__
    return answer, duration(time.perf_counter() - start), peak_memory()


def extreme_shapes():
    in_order = "y ~ " + " > ".join(f"x{i}" for i in range(100))
    cases = {
        "100 incomplete variables in order, 10,000 rows": (100, in_order, 10_000),
        "100 incomplete variables, `y ~ .`": (100, "y ~ .", 10_000),
        **{
            f"1,000,000 distinct values, `{formula}`": (0, formula, 10**6)
            for formula in ("y ~ x", "y ~ C(x)", "y ~ qcut(x, 5)")
        },
    }
    lines = [[name, *in_a_fresh_process(measure_shape, *case)] for name, case in cases.items()]
    table(["Under a 4 GB cap", "Answer", "Time", "Peak"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["pandas", "limits", "parquet"])
    parser.add_argument("--rows", type=int, default=10**8, help="rows of Parquet")
    arguments = parser.parse_args()
    parts = {
        "pandas": pandas_rows,
        "limits": extreme_shapes,
        "parquet": lambda: parquet_rows(arguments.rows),
    }
    for name in arguments.parts:
        parts[name]()


if __name__ == "__main__":
    main()
