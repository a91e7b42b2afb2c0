"""The peer-review track. It is for studying peer review, and must not be used in real review."""
