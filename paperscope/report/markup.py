"""Tables in Markdown and LaTeX."""

import html
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from paperscope.report.table import Cell, Row, Table, brief
from paperscope.text import dollars

_COSTS = ("Cost", "Newly spent", "Judge cost", "Tokens", "Failed")
_BOLD = "Bold: the first rank of a column in which rows can be told apart."
_LATEX = {
    **{character: f"{{{character}}}" for character in "[]*`"},
    "~": r"\ensuremath{\sim}",
    "|": r"\textbar",
    "–": "--",
    "/": r"/\allowbreak",
}
"""Beyond pylatexenc's spellings. After a line break, LaTeX would take `[` or `*` for an argument."""
_NEEDS_FONTENC = "«»ÐÞðþĐđŊŋĄąĘęĮįŲų"
_LATEX_TABLE = r"""\begin{table}[tp]
\centering\footnotesize\setlength{\tabcolsep}{2.5pt}
\caption{%(caption)s}\smallskip
\begin{tabular}{@{}%(columns)s@{}}
\toprule
%(header)s \\
\midrule
%(body)s
\bottomrule
\end{tabular}
\end{table}
"""


def markdown(tables: Iterable[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def _markdown_table(table: Table) -> str:
    def score(cell: Cell) -> str:
        text = f"**{_md(cell.text)}**" if cell.best else _md(cell.text)
        return f"{text} ({cell.limits})" if cell.interval else text

    def cells(row: Row) -> list[str]:
        own = [_md(row.name), *map(score, row.cells)]
        if not (costs := row.costs):
            return own
        amounts = [_md(dollars(cost)) for cost in (costs.cost, costs.new_cost, costs.judge_cost)]
        return [str(row.rank or "–"), *own, *amounts, brief(costs.tokens), str(costs.failed)]

    header = ["System", *map(_md, table.columns)]
    rule = [":--", *("--:" for _ in table.columns)]
    if table.is_board:
        header, rule = ["Rank", *header, *_COSTS], ["--:", *rule, *("--:" for _ in _COSTS)]
    lines = [f"| {' | '.join(texts)} |" for texts in (header, rule, *map(cells, table.rows))]
    return "\n".join([f"### {_md(table.title)}", "", *lines, "", *(f"- {_md(note)}" for note in _notes(table)), ""])


def _md(text: str) -> str:
    """Nothing in it is markup, HTML, maths or a bare link."""
    return html.escape(re.sub(r"[\\`*_\[\]|~$#]|^\+|:(?=//)|(?<=www)\.", r"\\\g<0>", text), quote=False)


def latex(tables: Iterable[Table]) -> str:
    return "\n".join(["% Needs \\usepackage{booktabs}.", *map(_latex_table, tables)])


def _latex_table(table: Table) -> str:
    def stacked(*lines: str) -> str:
        return r"\begin{tabular}[t]{@{}r@{}}" + r"\\".join(lines) + r"\end{tabular}" if len(lines) > 1 else lines[0]

    def small(text: str) -> str:
        return rf"{{\scriptsize {_tex(text)}}}"

    def score(cell: Cell) -> str:
        text = rf"\textbf{{{_tex(cell.text)}}}" if cell.best else _tex(cell.text)
        return stacked(text, small(cell.limits)) if cell.interval else text

    def cells(row: Row) -> list[str]:
        own = [rf"\raggedright {_tex(row.name)}", *map(score, row.cells)]
        if not (costs := row.costs):
            return own
        spent = stacked(_tex(dollars(costs.cost)), small(brief(costs.tokens)))
        return [str(row.rank or "--"), *own, spent, str(costs.failed)]

    header = ["System", *(stacked(*map(_tex, name.split() or [""])) for name in table.columns)]
    columns = rf"p{{{0.24 if table.is_board else 0.3}\linewidth}}" + "r" * len(table.columns)
    if table.is_board:
        header, columns = [r"\#", *header, stacked("Cost", small("tokens")), "Failed"], f"r{columns}rr"
    body = "\n\\addlinespace[2pt]\n".join(" & ".join(cells(row)) + r" \\" for row in table.rows)
    caption = _tex(" ".join([table.title + ".", *_notes(table)]))
    return _LATEX_TABLE % {"caption": caption, "columns": columns, "header": " & ".join(header), "body": body}


def _tex(text: str) -> str:
    """ASCII that compiles with no font package. A letter that has no such spelling is given by its code point."""
    return "-{}".join(map(_encoder().unicode_to_latex, re.split("-(?=-)", text)))


@cache
def _encoder() -> Any:
    from pylatexenc import latexencode

    def is_safe(code: int) -> bool:
        return (code < 0x180 and chr(code) not in _NEEDS_FONTENC) or "α" <= chr(code) <= "ω"

    spellings = {code: text for code, text in latexencode.get_builtin_uni2latex_dict().items() if is_safe(code)}
    spellings |= {ord(character): text for character, text in _LATEX.items()}
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, spellings)],
        replacement_latex_protection="braces-after-macro",
        unknown_char_policy=lambda character: f"{{[}}U+{ord(character):04X}{{]}}",
        unknown_char_warning=False,
    )


def _notes(table: Table) -> list[str]:
    has_bold = any(cell.best for row in table.rows for cell in row.cells)
    return [*table.notes, _BOLD] if has_bold else list(table.notes)
