"""Parsing Python text, in any thread.

Up to Python 3.11.7, all threads count the depth of a syntax tree in one place. If a garbage collection lets a second
thread parse while the first builds its tree, the first raises a `SystemError`. So there is no collection in a parse.
"""

import ast

from paperscope.collector import collector_paused


def parse_module(source: str | bytes) -> ast.Module:
    with collector_paused():
        return ast.parse(source)


def parse_expression(text: str) -> ast.expr:
    with collector_paused():
        return ast.parse(text, mode="eval").body
