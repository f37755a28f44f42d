"""polars, Arrow, DuckDB, Dask and Spark, through narwhals. Only count tables come back."""
