"""Model-backed work, which outlives the call that started it."""
