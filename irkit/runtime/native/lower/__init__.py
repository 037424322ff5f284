"""For each op, how to say it as tile ops. An op with no rule, or whose rule declines, runs by its NumPy definition."""
