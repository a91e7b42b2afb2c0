"""Leaderboards, comparisons and reports, made from finished runs."""
