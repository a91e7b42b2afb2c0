"""Passages, their vectors, and search over them."""
