"""The built-in tasks, installed as paperscope.tasks."""
