"""Benchmark deep-research agents on scientific papers.

The names in `__init__.pyi` are the public interface, and each is imported when it is first used. Every submodule is
internal.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
