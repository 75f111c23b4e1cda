"""The classic baselines. `q` is a query, `c` a candidate, `n` a count of visits and `N` their total."""
