"""What a formula sets above and below its rows: fractions, roots, lines, braces, limits and matrices.

Each is replaced by one atom, from the inside out. Distances are in font sizes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from paperscope.parse.math import symbols
from paperscope.parse.math.atoms import Atom, Kind, extent, left_edge, read_atoms
from paperscope.parse.math.matrices import with_matrices
from paperscope.parse.math.operator_limits import OFF_CENTRE, has_limits, limit_latex, limit_rows, with_limits
from paperscope.parse.math.rows import ON_AXIS, leader, main_size, replaced, row_latex
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import SCRIPT_SIZE, Glyph

_OVERHANG = 0.15
"""By how much a numerator or denominator may stick out beyond its bar."""
_BAR_DISTANCE = 0.85
"""The widest gap between a bar and its numerator or denominator."""
_BAR_MARGIN = 0.6
"""By how much a bar may be longer than the longer of the two."""
_OVERLINE_DISTANCE, _FLUSH = 0.22, 0.06
"""A line over a symbol is closer to it, and fits it better, than the underlining of the row above."""
_TOUCHING = 0.22
_LIMIT_TOUCHING, _OVER_VARIABLE, _BRACE_HEIGHT = 0.33, 0.33, 0.4
"""From an operator to its limit, from a variable to the line over it, and from a brace's tip to its rule."""
_UNDERSCORE = 0.65
_SLASHES = ("/", "⁄")
_BRACE_TIPS = {"⏞": "overbrace", "⏟": "underbrace"}


def stacked(glyphs: Iterable[Glyph], bars: Sequence[Rect]) -> list[Atom]:
    """The atoms of a formula, among which only scripts and whole rows are left above one another."""
    atoms = _with_slanted_fractions(read_atoms(glyphs))
    atoms, braces = _braces(atoms, bars)
    if not (bars or braces):
        return _finished(atoms)
    spans = [(bar, "") for bar in bars if not any(brace.holds(bar) for brace, _ in braces)] + braces
    for span, brace in sorted(spans, key=lambda span: span[0].width):
        atoms = _with_brace(atoms, span, brace) if brace else _with_bar(atoms, span, bars)
    return _finished(atoms)


def _finished(atoms: list[Atom]) -> list[Atom]:
    return with_matrices(with_limits(sorted(atoms, key=left_edge))) if len(atoms) > 1 else atoms


def _inner(atoms: list[Atom]) -> str:
    return row_latex(_finished(atoms))


def _beside(atoms: list[Atom], bar: Rect, side: int, bars: Sequence[Rect] = ()) -> list[Atom]:
    """The row that lies on the bar (side -1) or hangs under it (side 1), with its scripts and limits."""
    y = bar.y
    distance = {atom: atom.y0 - y if side > 0 else y - atom.y1 for atom in _spanned(atoms, bar, side, bars)}
    rest = sorted((atom for atom in distance if distance[atom] > -_OVERHANG * atom.size), key=distance.__getitem__)
    if not rest or distance[rest[0]] > _BAR_DISTANCE * rest[0].size:
        return []
    row: list[Atom] = []
    reach = distance[rest[0]]
    while found := [atom for atom in rest if distance[atom] <= reach or _goes_with(atom, row)]:
        row += found
        rest = [atom for atom in rest if atom not in found]
        reach = max([distance[atom] + atom.y1 - atom.y0 for atom in row])
    return row


def _spanned(atoms: list[Atom], bar: Rect, side: int, bars: Sequence[Rect]) -> list[Atom]:
    """Those on one side of the bar and within its width, up to the next wider bar."""
    (left, _, right, _), x, y = bar, bar.x, bar.y
    outer = [side * (b.y - y) for b in bars if b.x0 < x < b.x1 and b.width > right - left]
    wall = min((away for away in outer if away > 0), default=float("inf"))
    within = [a for a in atoms if left - _OVERHANG * a.size < a.x0 and a.x1 < right + _OVERHANG * a.size]
    return [atom for atom in within if 0 < side * (atom.y - y) < wall]


def _goes_with(atom: Atom, row: list[Atom]) -> bool:
    return any(
        abs(atom.axis - other.axis) < ON_AXIS * atom.size if other.size == atom.size else _are_attached(atom, other)
        for other in row
    )


def _are_attached(a: Atom, b: Atom) -> bool:
    """Whether the smaller may be a script or a limit of the larger, rather than a part of the next row."""
    small, large = (a, b) if a.size < b.size else (b, a)
    gap, reach = max(a.y0 - b.y1, b.y0 - a.y1), _TOUCHING * large.size
    if has_limits(large) and large.x0 - reach < small.x < large.x1 + reach:
        return gap < _LIMIT_TOUCHING * large.size
    return abs(small.x0 - large.x1) < reach and gap < reach / 2 and large.kind is not Kind.STRUCTURE


def _with_bar(atoms: list[Atom], bar: Rect, bars: Sequence[Rect]) -> list[Atom]:
    for sign in [atom for atom in atoms if atom.text == "√"]:
        if abs(sign.x1 - bar.x0) < _TOUCHING * sign.size and abs(sign.y0 - bar.y) < 2 * _TOUCHING * sign.size:
            return _with_root(atoms, sign, bar)
    above, below = _beside(atoms, bar, -1, bars), _beside(atoms, bar, 1, bars)
    if above and below:
        size, top, bottom = main_size(above + below), extent(above), extent(below)
        centred = max(abs(top.x - bar.x), abs(bottom.x - bar.x)) < OFF_CENTRE * size
        # A row of text is further from a line over the next row than a numerator is from its bar.
        balanced = bar.y - top.y1 < bottom.y0 - bar.y + _BAR_MARGIN * size
        fits = bar.width - max(top.width, bottom.width) < _BAR_MARGIN * size
        if centred and balanced and (fits or _is_operand(bar, atoms)):
            latex = f"\\frac{{{_inner(above)}}}{{{_inner(below)}}}"
            like = replace(above[0], x0=bar.x0, x1=bar.x1, axis=bar.y, size=size, centred=True)
            return replaced(atoms, above + below, like, latex)[0]
    if below and _is_overline(bar, below):
        like = replace(leader(below), y0=bar.y0)
        return replaced(atoms, below, like, f"\\overline{{{_inner(below)}}}")[0]
    return _with_underscore(atoms, bar)


def _is_operand(bar: Rect, atoms: list[Atom]) -> bool:
    """Whether it follows a relation or an operator on the same axis, as only a fraction's bar does."""
    signs = (atom for atom in atoms if atom.text in symbols.RELATIONS or atom.text in symbols.BINARY)
    return any(0 < bar.x0 - a.x1 < _BAR_MARGIN * a.size and abs(a.axis - bar.y) < _FLUSH * a.size for a in signs)


def _with_slanted_fractions(atoms: list[Atom]) -> list[Atom]:
    """Small type that is raised before a slash, and stands on the baseline after it, as in ½."""
    for slash in [atom for atom in atoms if atom.text in _SLASHES]:
        size = slash.size
        small = [a for a in atoms if a.size < SCRIPT_SIZE * size and -size < a.baseline - slash.baseline < size / 2]
        below = _touching([atom for atom in small if atom.x > slash.x], slash)
        if below and abs(below[0].baseline - slash.baseline) < _FLUSH / 2 * size:
            raised = [a for a in reversed(small) if a.x < slash.x and a.baseline < slash.baseline - _FLUSH * size]
            if above := _touching(raised, slash):
                latex = f"\\frac{{{_inner(above)}}}{{{_inner(below)}}}"
                atoms = replaced(atoms, [*above, slash, *below], slash, latex)[0]
    return atoms


def _touching(atoms: list[Atom], start: Atom) -> list[Atom]:
    """The first of these, for as long as each touches those before it."""
    reached, run = start.copy(), []
    for atom in atoms:
        if max(atom.x0 - reached.x1, reached.x0 - atom.x1) > ON_AXIS * start.size:
            break
        run.append(atom)
        reached.cover([atom])
    return run


def _is_overline(bar: Rect, below: list[Atom]) -> bool:
    """A stroked bar is reported as longer by its thickness."""
    size, box = main_size(below), extent(below)
    slack = _FLUSH * size + bar.height / 2
    lean = _OVERHANG * size if below[0].font.italic else 0
    if sum(atom.kind is Kind.LETTERS and len(atom.text) > 3 for atom in below) > 1:
        return False
    if not -slack < box.x0 - bar.x0 < slack + lean:
        return False
    if any(atom.kind is Kind.VARIABLE or (atom.font.italic and len(atom.text) < 3) for atom in below):
        return bar.x1 - box.x1 < OFF_CENTRE * size + slack and box.y0 - bar.y < _OVER_VARIABLE * size
    name = len(below) == 1 and below[0].kind is not Kind.SYMBOL
    return name and abs(bar.x1 - box.x1) < slack and box.y0 - bar.y < _OVERLINE_DISTANCE * size


def _with_underscore(atoms: list[Atom], bar: Rect) -> list[Atom]:
    """TeX's oldest fonts have none, so it is drawn."""
    for atom in atoms:
        reach = _TOUCHING * atom.size
        follows = 0 < bar.x0 - atom.x1 < reach and abs(bar.y - atom.baseline) < reach / 2
        if follows and bar.width < _UNDERSCORE * atom.size and atom.kind is not Kind.SYMBOL:
            drawn = replace(atom, text="_", latex="\\_", kind=Kind.SYMBOL, x0=atom.x1, x1=bar.x1)
            return sorted([*atoms, drawn], key=left_edge)
    return atoms


def _with_root(atoms: list[Atom], sign: Atom, bar: Rect) -> list[Atom]:
    under = [atom for atom in atoms if bar.x0 < atom.x < bar.x1 and bar.y < atom.y < sign.y1]
    if not under:
        return atoms
    index = [a for a in atoms if a is not sign and sign.x0 < a.x < sign.x1 and sign.y0 < a.y1 < sign.y + sign.size / 5]
    latex = "\\sqrt" + (f"[{row_latex(index)}]" if index else "") + f"{{{_inner(under)}}}"
    return replaced(atoms, [sign, *index, *under], leader(_finished(under)), latex)[0]


def _braces(atoms: list[Atom], bars: Sequence[Rect]) -> tuple[list[Atom], list[tuple[Rect, str]]]:
    """A horizontal brace is drawn as several tips with rules between them."""
    tips = [atom for atom in atoms if atom.text in _BRACE_TIPS]
    if not tips:
        return atoms, []
    braces: list[list[Atom]] = []
    for tip in tips:
        reach = ON_AXIS * tip.size
        starts = [tip.x0] + [
            bar.x0 for bar in bars if abs(bar.x1 - tip.x0) < reach and abs(bar.y - tip.y) < _BRACE_HEIGHT * tip.size
        ]
        level = (brace for brace in braces if abs(brace[-1].y - tip.y) < tip.size / 2)
        brace = next((brace for brace in level if min(starts) - brace[-1].x1 < reach / 2), None)
        if brace:
            brace.append(tip)
        else:
            braces.append([tip])
    spans = [(extent(brace), _BRACE_TIPS[brace[0].text]) for brace in braces]
    return [atom for atom in atoms if atom.text not in _BRACE_TIPS], spans


def _with_brace(atoms: list[Atom], brace: Rect, command: str) -> list[Atom]:
    side = 1 if command == "underbrace" else -1
    margin = _BAR_MARGIN * main_size(atoms) / 4 if atoms else 0  # a font may have no brace as wide as its content
    held = _beside(atoms, brace._replace(x0=brace.x0 - margin, x1=brace.x1 + margin), -side)
    if not held:
        return atoms
    label = limit_rows(atoms, brace, side, main_size(held), OFF_CENTRE)
    latex = f"\\{command}{{{_inner(held)}}}" + limit_latex(label, side)
    return replaced(atoms, held + [atom for row in label for atom in row], leader(_finished(held)), latex)[0]
