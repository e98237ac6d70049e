"""Trees that split on counters, as CatBoost's do. A counter may read several columns, so it cannot be a feature."""
