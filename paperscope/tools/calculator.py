"""Arithmetic, and nothing else: the expression is walked, never executed."""

import ast
import math
import operator
from collections.abc import Callable

from paperscope.errors import PaperScopeError

LONGEST = 1000
_LARGEST = 1e300
_Number = int | float
_OPERATORS: dict[type, Callable[..., _Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., _Number]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value, digits=0: round(value, max(-300, min(digits, 300))),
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
    try:
        value = _value(ast.parse(" ".join(expression.translate(_SIGNS).split()), mode="eval").body)
    except ZeroDivisionError:
        raise PaperScopeError("The expression divides by zero.") from None
    except OverflowError:
        raise PaperScopeError("The result is too large. Work with logarithms.") from None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise PaperScopeError(
            f"That cannot be worked out ({getattr(error, 'msg', error)}). Use numbers without commas or units, "
            f"+ - * / // % ** and brackets, pi, e, and the functions {', '.join(FUNCTIONS)}."
        ) from None
    return str(value) if isinstance(value, int) else f"{value:.12g}"


def _value(node: ast.expr) -> _Number:
    value: _Number
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = number
        case ast.Name(id=name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base, exponent = _value(left), _value(right)
            value = math.pow(base, exponent)  # overflows at once where whole numbers would grow for ever
            if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
                value = base**exponent
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            value = FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ValueError(f"{ast.unparse(node)[:40]} is not arithmetic")
    if not abs(value) <= _LARGEST:
        raise OverflowError
    return value
