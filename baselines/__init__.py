"""The built-in baselines, installed as paperscope.baselines.

Each one's VERSION identifies its runs. Raise it whenever the baseline would send its model something else.
"""
