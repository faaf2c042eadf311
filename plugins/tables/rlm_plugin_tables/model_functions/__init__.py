"""SQL functions whose values come from a model, such as `ai_if`.

DuckDB never calls a model. In the query, each such function only looks its value up. `planner` first
runs other queries that list the values which the rows still need, and `answers` gets them in batches.
"""
