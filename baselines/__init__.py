"""The built-in baselines, installed as paperscope.baselines."""
