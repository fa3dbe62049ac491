"""The cost model: what each node would give and cost, worked out once for each signature."""
