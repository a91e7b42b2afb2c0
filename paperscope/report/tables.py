"""Tables for the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import typer
from rich.cells import cell_len

from paperscope.report.sheets import Bill, Row, Sheet, brief, dollars, sheets
from paperscope.report.standings import Board

_CELL = 11
_RANK = 3
_LEAST_NAME = 25


def print_boards(boards: Sequence[Board]) -> None:
    print_sheets(sheets(boards))


def print_sheets(found: Iterable[Sheet]) -> None:
    for sheet in found:
        typer.secho(wrapped(sheet.title), bold=True)
        together = max(1, (_width() - _LEAST_NAME) // _CELL)
        for start in range(0, len(sheet.columns), together):
            _print_columns(sheet, slice(start, start + together))
        typer.secho("".join(f"{wrapped(note, '  ')}\n" for note in sheet.notes), dim=True)


def wrapped(text: str, indent: str = "", first: str = "") -> str:
    return textwrap.fill(text, _width(), initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)


def _width() -> int:
    return max(40, shutil.get_terminal_size().columns)


def _print_columns(sheet: Sheet, columns: slice) -> None:
    """A name that is too long for its column gets a line of its own, so that no name is cut."""
    headers = [textwrap.wrap(name.replace("_", " "), _CELL - 1) for name in sheet.columns[columns]]
    indent = " " * _RANK * sheet.is_board
    longest = max(cell_len(text) for row in sheet.rows for text in (row.name, *_billed(row.bill)))
    left = min(_width() - _CELL * len(headers), len(indent) + max(longest, len("System")) + 1)

    def put(start: str, cells: Iterable[str]) -> str:
        return (start + " " * (left - cell_len(start)) + "".join(text.rjust(_CELL) for text in cells)).rstrip()

    def rank(row: Row) -> str:
        return str(row.rank or "–").ljust(_RANK) if sheet.is_board else ""

    print()
    for number, words in enumerate(zip_longest(*headers, fillvalue="")):
        print(put("" if number else "#".ljust(_RANK) * sheet.is_board + "System", words))
    print("─" * (left + _CELL * len(headers)))
    for row in sheet.rows:
        cells = row.cells[columns]
        starts = [indent + text for text in _billed(row.bill) if not columns.start]
        if cell_len(name := rank(row) + row.name) <= left:
            starts.insert(0, name)
        else:
            print(wrapped(row.name, indent, rank(row)))
        figures = [[cell.text for cell in cells], [cell.limits for cell in cells]]
        for start, texts in zip_longest(starts, figures, fillvalue=""):
            if text := put(str(start), texts):
                print(text)
    print()


def _billed(bill: Bill | None) -> list[str]:
    if not bill:
        return []
    cost = "cost unknown" if bill.cost is None else dollars(bill.cost)
    return [
        cost + f", {brief(bill.tokens)} tokens" * bool(bill.tokens and bill.cost is not None),
        *[f"{brief(bill.tokens)} tokens"] * bool(bill.tokens and bill.cost is None),
        *[f"newly spent {dollars(bill.new_cost)}"] * (bill.cost is not None and dollars(bill.new_cost) != cost),
        *[f"judge {dollars(bill.judge_cost)}"] * bool(bill.judge_cost),
        *[f"{bill.failed} failed"] * bool(bill.failed),
    ]
