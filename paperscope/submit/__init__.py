"""Blind submissions: packing, checking and scoring them."""
