"""Tables in Markdown and LaTeX."""

import html
import re
import unicodedata
from collections.abc import Iterable

from paperscope.report.sheets import Cell, Row, Sheet, brief, dollars

_BILL = ("Cost", "Newly spent", "Judge cost", "Tokens", "Failed")
_BOLD = "Bold: the first rank of a column in which rows can be told apart."
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\ensuremath{\sim}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "–": "--",
    "/": r"/\allowbreak{}",
}


def markdown(sheets: Iterable[Sheet]) -> str:
    return "\n".join(map(_markdown_table, sheets))


def _markdown_table(sheet: Sheet) -> str:
    def score(cell: Cell) -> str:
        text = f"**{_md(cell.text)}**" if cell.best else _md(cell.text)
        return f"{text} ({cell.limits})" if cell.interval else text

    def cells(row: Row) -> list[str]:
        own = [_md(row.name), *map(score, row.cells)]
        if not (bill := row.bill):
            return own
        costs = [_md(dollars(cost)) for cost in (bill.cost, bill.new_cost, bill.judge_cost)]
        return [str(row.rank or "–"), *own, *costs, brief(bill.tokens), str(bill.failed)]

    header = ["Rank"] * sheet.is_board + ["System", *map(_md, sheet.columns), *_BILL * sheet.is_board]
    rule = [":--" if at == sheet.is_board else "--:" for at in range(len(header))]
    table = [f"| {' | '.join(texts)} |" for texts in (header, rule, *map(cells, sheet.rows))]
    return "\n".join([f"### {_md(sheet.title)}", "", *table, "", *(f"- {_md(note)}" for note in _notes(sheet)), ""])


def _md(text: str) -> str:
    """Nothing in it is markup, HTML, maths or a bare link."""
    return html.escape(re.sub(r"[\\`*_\[\]|~$#]|^\+|:(?=//)|(?<=www)\.", r"\\\g<0>", text), quote=False)


def latex(sheets: Iterable[Sheet]) -> str:
    return "\n".join(["% Needs \\usepackage{booktabs}.", *map(_latex_table, sheets)])


def _latex_table(sheet: Sheet) -> str:
    def stacked(*lines: str) -> str:
        return r"\begin{tabular}[t]{@{}r@{}}" + r"\\".join(lines) + r"\end{tabular}" if len(lines) > 1 else lines[0]

    def small(text: str) -> str:
        return rf"{{\scriptsize {_tex(text)}}}"

    def score(cell: Cell) -> str:
        text = rf"\textbf{{{_tex(cell.text)}}}" if cell.best else _tex(cell.text)
        return stacked(text, small(cell.limits)) if cell.interval else text

    def cells(row: Row) -> list[str]:
        own = [rf"\raggedright {_tex(row.name)}", *map(score, row.cells)]
        if not (bill := row.bill):
            return own
        return [
            str(row.rank or "--"),
            *own,
            stacked(_tex(dollars(bill.cost)), small(brief(bill.tokens))),
            str(bill.failed),
        ]

    header = ["System", *(stacked(*map(_tex, name.split() or [""])) for name in sheet.columns)]
    columns = rf"p{{{0.24 if sheet.is_board else 0.3}\linewidth}}" + "r" * len(sheet.columns)
    if sheet.is_board:
        header, columns = [r"\#", *header, stacked("Cost", small("tokens")), "Failed"], f"r{columns}rr"
    return "\n".join(
        [
            r"\begin{table}[tp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}",
            rf"\caption{{{_tex(' '.join([sheet.title + '.', *_notes(sheet)]))}}}\smallskip",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            "\n\\addlinespace[2pt]\n".join(" & ".join(cells(row)) + r" \\" for row in sheet.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def _tex(text: str) -> str:
    """ASCII that compiles with no font package. A letter that has no such spelling is given by its code point."""
    return re.sub("-(?=-)", "-{}", text.replace("–", "\0")).translate(_Spellings())


class _Spellings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code) if code else "–"
        if character in _LATEX or character.isascii():
            return _LATEX.get(character, character)
        letter, *accents = list(unicodedata.normalize("NFD", character))
        commands = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
        if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in commands:
            return f"\\{commands[accents[0]]}{{{letter}}}"
        return f"{{[}}U+{code:04X}{{]}}"


def _notes(sheet: Sheet) -> list[str]:
    return sheet.notes + [_BOLD] * any(cell.best for row in sheet.rows for cell in row.cells)
