"""Building a benchmark from any set of papers."""
