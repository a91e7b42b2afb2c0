"""Arithmetic, and nothing else: the expression is walked, never executed. Decimals are exact."""

import ast
import math
import operator
import re
import statistics
from collections.abc import Callable
from fractions import Fraction

from paperscope.errors import PaperScopeError
from paperscope.syntax import parse_expression

LONGEST = 1000
_LARGEST = 10**300
_MOST_BITS = 20_000
_LARGEST_COUNT = 10_000


def _power(base: Fraction, exponent: Fraction) -> Fraction | float:
    bits = (base.numerator.bit_length() + base.denominator.bit_length()) * abs(exponent)
    return base ** int(exponent) if exponent.denominator == 1 and bits < _MOST_BITS else math.pow(base, exponent)


def _round(value: Fraction, digits: Fraction = Fraction()) -> Fraction:
    """A half is rounded away from zero, as people round by hand."""
    scale = Fraction(10) ** max(-300, min(int(digits), 300))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (1 if value > 0 else -1)


def _count(value: Fraction) -> int:
    if value.denominator != 1 or not 0 <= value <= _LARGEST_COUNT:
        raise ValueError(f"factorial and comb take whole numbers from 0 to {_LARGEST_COUNT}")
    return int(value)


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
_OF_MATH = "floor ceil sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
FUNCTIONS: dict[str, Callable[..., Fraction | float]] = {
    "abs": abs,
    "round": _round,
    "pow": _power,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values, Fraction()),
    "mean": lambda *values: statistics.mean(values),
    "median": lambda *values: statistics.median(values),
    "stdev": lambda *values: statistics.stdev(values),
    **{name: getattr(math, name) for name in (*_OF_MATH.split(), "degrees", "radians", "hypot", "erf")},
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "factorial": lambda n: math.factorial(_count(n)),
    "comb": lambda n, k: math.comb(_count(n), _count(k)),
}
_OTHER_NAMES = {"ln": "log", "arctan2": "atan2"} | {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-"})


def calculate(expression: str) -> str:
    if len(expression) > LONGEST:
        raise PaperScopeError(f"The expression is longer than {LONGEST} characters. Work it out in parts.")
    expression = " ".join(re.sub(r"\b(?:math|np|numpy)\.", "", expression).translate(_SIGNS).split())
    if re.search(r"% ?([-+*/)]|$)", expression):
        raise PaperScopeError("% is the remainder here. Write a percentage without it.")
    try:
        value = _value(parse_expression(expression))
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
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if not (function := FUNCTIONS.get(_OTHER_NAMES.get(name, name))):
                raise ValueError(f"there is no function {name[:40]}")
            match arguments:
                case [ast.List(elts=listed) | ast.Tuple(elts=listed)]:
                    arguments = listed
            value = function(*map(_value, arguments))
        case ast.Name(id=name):
            raise ValueError(f"{name[:40]} has no value; write the number in its place")
        case _:
            raise ValueError(f"{ast.unparse(node)[:40]} is not arithmetic")
    if not -_LARGEST <= value <= _LARGEST:
        raise OverflowError
    return Fraction(f"{value:.15g}") if isinstance(value, float) else Fraction(value)
