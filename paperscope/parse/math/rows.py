"""Rows of atoms, with their sub- and superscripts, as LaTeX. Distances are in font sizes."""

import re
from dataclasses import dataclass, replace

from paperscope.parse.math import symbols
from paperscope.parse.math.atoms import Atom, Kind, left_edge
from paperscope.parse.pages.page import AXIS, SCRIPT_SIZE

ON_AXIS = 0.13
"""An atom whose axis is closer than this to its row's is no script."""
TEXT_SPACE = 0.21
"""A gap between words. The thin space after a function's name is narrower."""
_ON_BASELINE = 0.03
_SMALL_CAPITALS = 0.6
_SCRIPT_GAP, _SCRIPT_DISTANCE = 0.6, 0.6
"""How far a script may stand to the right of what precedes it, and above or below its base."""
_CLOSEST_ROWS = 0.62
_QUAD = 0.75
_DEEPEST_SCRIPT = 4
_SCRIPT = r"(\w|\\[a-zA-Z]+|\{(?:[^{}]|\{[^{}]*\})*\})"
_SMALL_BINOMIAL = re.compile(rf"\(_{_SCRIPT}\^{_SCRIPT}\)")


@dataclass(slots=True)
class Term:
    """An atom on the row's axis, and its scripts."""

    base: Atom
    below: list[Atom]
    above: list[Atom]
    gap: float = 0
    """Before it, in font sizes."""


def main_size(atoms: list[Atom]) -> float:
    """A large operator or bracket has the size of the text even in a script."""
    return max([atom.size for atom in atoms if not (atom.centred and atom.kind is Kind.SYMBOL)] or [atoms[0].size])


def leader(atoms: list[Atom], size: float | None = None) -> Atom:
    """The first atom that is surely no script. `size` is their main size, if that is known."""
    least = SCRIPT_SIZE * (size or main_size(atoms))
    leaders = [atom for atom in atoms if atom.size > least or atom.centred]
    first = min(leaders, key=left_edge)
    return min(leaders, key=lambda atom: (atom.text == "√", atom.x0)) if first.text == "√" else first


def replaced(atoms: list[Atom], parts: list[Atom], like: Atom, latex: str) -> tuple[list[Atom], Atom]:
    """The parts give way to one atom, which stands on the row as `like` does."""
    whole = like.copy()
    whole.text, whole.latex, whole.kind = "", latex, Kind.STRUCTURE
    whole.cover(parts)
    gone = set(parts)
    return sorted([whole] + [atom for atom in atoms if atom not in gone], key=left_edge), whole


def _on_axis(atom: Atom, lead: Atom, size: float) -> bool:
    drop = atom.axis - lead.axis
    if atom.size > SCRIPT_SIZE * size or atom.centred:
        return abs(drop) < (3 if atom.text == "√" else 1) * ON_AXIS * size
    return abs(drop - AXIS * (size - atom.size)) < _ON_BASELINE * size and atom.size > _SMALL_CAPITALS * size


def split_rows(atoms: list[Atom]) -> list[list[Atom]]:
    """From the top, each from left to right. A script goes to the row of the base that it follows."""
    if len(atoms) < 2:
        return [atoms] if atoms else []
    size = main_size(atoms)
    rows: list[_Row] = []
    for atom in sorted(atoms, key=left_edge):
        if row := _row_of(atom, rows, size):
            row.atoms.append(atom)
            row.right = atom.x1 if atom.x1 > row.right else row.right
        else:
            rows.append(_Row([atom], atom, atom.x1))
    if len(rows) == 1:
        return [rows[0].atoms]
    merged: list[list[Atom]] = []
    for row in sorted(rows, key=lambda row: row.atoms[0].axis):
        if merged and row.atoms[0].axis - leader(merged[-1]).axis < _CLOSEST_ROWS * size:
            merged[-1] = sorted(merged[-1] + row.atoms, key=left_edge)
        else:
            merged.append(row.atoms)
    return merged


@dataclass(slots=True)
class _Row:
    atoms: list[Atom]
    base: Atom
    right: float

    def distance(self, script: Atom) -> float:
        top, bottom = min(self.base.y0, self.base.axis - self.base.size / 2), max(self.base.y1, self.base.baseline)
        return max(top - script.y, script.y - bottom, 0)


def _row_of(atom: Atom, rows: list[_Row], size: float) -> _Row | None:
    """The row on whose axis it stands, which then has it for its base, or else the row that it is a script of."""
    for row in rows:
        if _on_axis(atom, row.atoms[0], size):
            row.base = atom
            return row
    near = [row for row in rows if atom.x0 - row.right < _SCRIPT_GAP * size] if atom.size < SCRIPT_SIZE * size else []
    if len(near) > 1:
        near.sort(key=lambda row: (row.distance(atom), abs(row.base.axis - atom.y)))
    return near[0] if near and near[0].distance(atom) < _SCRIPT_DISTANCE * size else None


def terms(atoms: list[Atom]) -> list[Term]:
    """Of one row."""
    if len(atoms) == 1:
        return [Term(atoms[0], [], [])]
    atoms, size = sorted(atoms, key=left_edge), main_size(atoms)
    lead, right = leader(atoms, size), atoms[0].x0
    found: list[Term] = []
    for atom in atoms:
        gap = (atom.x0 - right) / size
        if atom is lead or _on_axis(atom, lead, size):
            found.append(Term(atom, [], [], gap))
        elif found and gap <= _SCRIPT_GAP:
            found[-1].below.append(atom)
        else:
            nothing = replace(atom, text="", latex="{}", kind=Kind.SYMBOL, axis=lead.axis, size=size)
            found.append(Term(nothing, [atom], [], gap))
        if atom.x1 > right:
            right = atom.x1
    for term in found:
        if term.below:
            term.below, term.above = _by_side(term.below, lead.axis)
    return found


def _by_side(scripts: list[Atom], axis: float) -> tuple[list[Atom], list[Atom]]:
    """The subscript and the superscript. Each has scripts of its own, which may reach over the axis."""
    lower, upper = [a for a in scripts if a.axis >= axis], [a for a in scripts if a.axis < axis]
    if not (lower and upper):
        return lower, upper
    first_lower, first_upper = lower[0], upper[0]
    size = max(first_lower.size, first_upper.size)
    start_together = first_upper.x0 < first_lower.x1 - ON_AXIS * size and first_lower.x0 < first_upper.x1
    if start_together and not any(atom.centred for atom in scripts):
        middle = (first_lower.axis + first_upper.axis) / 2
        return [atom for atom in scripts if atom.axis >= middle], [atom for atom in scripts if atom.axis < middle]
    least = SCRIPT_SIZE * main_size(scripts)
    sides = {atom.axis < axis for atom in scripts if atom.size > least or atom.centred}
    lower, upper = [], []
    for row in split_rows(scripts) if len(sides) > 1 else [scripts]:
        (upper if leader(row).axis < axis else lower).extend(row)
    return lower, upper


def row_latex(atoms: list[Atom], depth: int = 0) -> str:
    if len(atoms) == 1:
        return _base_latex([Term(atoms[0], [], [])], 0)
    if depth > _DEEPEST_SCRIPT:
        return symbols.joined([atom.latex for atom in atoms])
    return terms_latex(terms(atoms), depth) if atoms else ""


def terms_latex(row: list[Term], depth: int = 0) -> str:
    parts: list[str] = []
    for at, term in enumerate(row):
        latex = _base_latex(row, at)
        if at and term.gap > TEXT_SPACE:
            if term.gap > _QUAD and not _is_linked(row[at - 1].base, term.base):
                parts.append("\\quad")
            elif _needs_space(row[at - 1].base, term.base, parts[-1], latex):
                parts.append("\\ ")
        parts.append(latex + _scripts_latex(term, depth) if term.above or term.below else latex)
    latex = symbols.joined(parts)
    return _tidied(_SMALL_BINOMIAL.sub(_as_binomial, latex) if "(_" in latex else latex)


def _as_binomial(match: re.Match[str]) -> str:
    """Within a sentence, its brackets are so low that its rows pass for the scripts of the first."""
    lower, upper = (part if part.startswith("{") else f"{{{part}}}" for part in match.groups())
    return f"\\binom{upper}{lower}"


def _base_latex(row: list[Term], at: int) -> str:
    base = row[at].base
    if base.kind is Kind.LETTERS:
        return name_latex(base)
    if base.font.bold and base.kind is Kind.NUMBER and base.text in "01" and not _in_bold_number(row, at):
        return f"\\mathbf{{{base.latex}}}"
    return base.latex


def _is_linked(left: Atom, right: Atom) -> bool:
    """Whether a wide gap between them only aligns rows, or makes room for a label."""
    operators = any(atom.text in symbols.RELATIONS or atom.text in symbols.BINARY for atom in (left, right))
    return operators or left.text in symbols.OPENING or right.text in (*symbols.CLOSING, ":")


def _in_bold_number(row: list[Term], at: int) -> bool:
    return any(term.base.text == "." for term in row[max(at - 1, 0) : at + 2])


def _needs_space(left: Atom, right: Atom, left_latex: str, right_latex: str) -> bool:
    if left.kind is Kind.NUMBER and right.kind is Kind.NUMBER:
        return True
    spaced = any(a.text in symbols.RELATIONS or a.text in symbols.BINARY for a in (left, right)) or right.centred
    return not spaced and ((left_latex.startswith("\\text") and left_latex[-1] == "}") or right_latex[:5] == "\\text")


def name_latex(atom: Atom) -> str:
    text = atom.text
    if text in symbols.FUNCTIONS:
        return "\\" + text
    if text in ("argmin", "argmax"):
        return f"\\arg\\{text[3:]}"
    if len(text) <= (3 if atom.font.italic else 2) and text.isascii() and text.isalpha():
        if atom.font.bold:
            return f"\\mathbf{{{text}}}"
        if len(text) == 1 or (atom.font.italic and text not in ("if", "or", "for", "and")):
            return text
    return "\\text{" + text.replace("_", "\\_") + "}"


def _scripts_latex(term: Term, depth: int) -> str:
    below, above = row_latex(term.below, depth + 1), row_latex(term.above, depth + 1)
    primes = "'" * (len(above) - len(above.lstrip("'")))
    above = above[len(primes) :]
    if primes and above:
        primes, above = "", symbols.joined(["\\prime" * len(primes), above])
    return primes + (below and "_" + symbols.argument(below)) + (above and "^" + symbols.argument(above))


_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<![a-zA-Z\\{])s\.\\? ?t\.", r"\\text{s.t.}"),
        (r"(?<![a-zA-Z\\{])i\.i\.d\.", r"\\text{i.i.d.}"),
        (r"(\\text\{[^{}]*)\}\\ ", r"\1 }"),
        (r"(\\mathbf\{[a-zA-Z]+)\}\\mathbf\{(?=[a-zA-Z]+\})", r"\1"),
        (r"\\ \\text\{", r"\\text{ "),
        (r"(\\text\{[^{}]*)\}\\text\{([^{}]*)\}(?![_^])", r"\1\2}"),
    )
]


def _tidied(latex: str) -> str:
    """Neighbouring words share one `\\text`, which holds the spaces around them."""
    for pattern, replacement in _TIDYING if "\\text" in latex or "}\\mathbf" in latex or "." in latex else ():
        count = 1
        while count:
            latex, count = pattern.subn(replacement, latex)
    return latex
