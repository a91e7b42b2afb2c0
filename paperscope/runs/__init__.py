"""Running baselines, and keeping what they did."""
