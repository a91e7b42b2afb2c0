"""Arithmetic, and nothing else: the expression is walked, never executed. Decimals are exact."""

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction

from paperscope.errors import PaperScopeError

LONGEST = 1000
_LARGEST = 10**300
_MOST_BITS = 20_000


def _power(base: Fraction, exponent: Fraction) -> Fraction | float:
    bits = (base.numerator.bit_length() + base.denominator.bit_length()) * abs(exponent)
    return base ** int(exponent) if exponent.denominator == 1 and bits < _MOST_BITS else math.pow(base, exponent)


def _round(value: Fraction, digits: Fraction = Fraction()) -> Fraction:
    """Halves go away from zero, as on paper."""
    scale = Fraction(10) ** max(-300, min(int(digits), 300))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (1 if value > 0 else -1)


_OPERATORS: dict[type, Callable[..., Fraction | float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., Fraction | float]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "ln": math.log,
    **{
        name: getattr(math, name)
        for name in ("floor", "ceil", "sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")
    },
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-"})


def calculate(expression: str) -> str:
    if len(expression) > LONGEST:
        raise PaperScopeError(f"The expression is longer than {LONGEST} characters. Work it out in parts.")
    expression = " ".join(expression.translate(_SIGNS).split())
    if re.search(r"% ?([-+*/)]|$)", expression):
        raise PaperScopeError("% is the remainder here. Write a percentage without it.")
    try:
        value = _value(ast.parse(expression, mode="eval").body)
    except ZeroDivisionError:
        raise PaperScopeError("The expression divides by zero.") from None
    except OverflowError:
        raise PaperScopeError("The result is too large. Work with logarithms.") from None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise PaperScopeError(
            f"That cannot be worked out ({getattr(error, 'msg', error)}). Use numbers without commas or units, "
            f"+ - * / // % ** and brackets, pi, e, and the functions {', '.join(FUNCTIONS)}."
        ) from None
    return str(value) if value.denominator == 1 else f"{float(value):.12g}"


def _value(node: ast.expr) -> Fraction:
    value: Fraction | float
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = number
        case ast.Name(id=name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            value = FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ValueError(f"{ast.unparse(node)[:40]} is not arithmetic")
    if not -_LARGEST <= value <= _LARGEST:
        raise OverflowError
    return Fraction(f"{value:.15g}") if isinstance(value, float) else Fraction(value)
