"""Lazy labelled arrays: selection, arithmetic, reductions, groups, statistics and bins."""
