"""Answers and gold in, metrics out."""
