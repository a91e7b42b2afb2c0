"""The one model client that baselines and judges share."""
