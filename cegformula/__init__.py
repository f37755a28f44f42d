"""Chain event graphs and informative missingness, from a formula."""
