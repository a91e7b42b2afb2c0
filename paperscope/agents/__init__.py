"""The loop that the agentic baselines share."""
