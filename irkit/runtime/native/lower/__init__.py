"""For each op, how it becomes tile ops. One with no lowering, or whose lowering declines, runs by its definition."""
