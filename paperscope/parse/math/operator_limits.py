"""The limits under and over an operator. Distances are in font sizes."""

import re
from itertools import pairwise

from paperscope.parse.math import symbols
from paperscope.parse.math.atoms import Atom, Kind, extent
from paperscope.parse.math.rows import ON_AXIS, main_size, replaced, row_latex
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import SCRIPT_SIZE

_LIMIT_DISTANCE, _SUBSTACK_DISTANCE, _LIMIT_REACH = 0.55, 0.3, 4
"""From an operator to its limit, from there to a further row, and to the furthest row."""
_LIMIT_GAP = 0.45
"""The widest gap within a limit."""
OFF_CENTRE, _LIMIT_OFF_CENTRE = 0.2, 0.1
"""The most for what usually has a limit, and for any other name."""
_AS_CENTRED = 0.06
_ROW_HEIGHT, _SCRIPT_HEIGHT = 0.3, 0.8
"""How far from a limit's axis its own type and its scripts may stand."""
_SCRIPT_GAP = 0.15
_WIDEST_PREFIX = 1.0
"""By how much an `arg` before a name moves its centre."""
_WITH_LIMITS = {*symbols.BIG_OPERATORS, *symbols.WITH_LIMITS}
_SIGNS_WITH_LIMITS = {*symbols.BIG_OPERATORS, *symbols.RELATIONS, "E", "P"}
_SLANTED_NAME, _OF_SLANTED_NAMES = re.compile("(arg)?m(ax|in)"), set("argminx")


def limit_rows(atoms: list[Atom], base: Rect, side: int, size: float, off_centre: float) -> list[list[Atom]]:
    """The rows of small type that are centred under the base (side 1) or over it (side -1), nearest first."""
    rows: list[list[Atom]] = []
    edge, allowed = _far_edge(base, side), _LIMIT_DISTANCE * size
    largest, reach = SCRIPT_SIZE * size, _LIMIT_REACH * size
    small = [atom for atom in atoms if atom.size < largest and 0 < side * ((atom.y0 + atom.y1) / 2 - edge) < reach]
    while small:
        gaps = _gaps(small, edge, side)
        beyond = [atom for atom in small if gaps[atom] > -ON_AXIS * size / 2]
        seed = _seed([atom for atom in beyond if gaps[atom] < allowed], base.x, size)
        row = _centred_run(_band(beyond, seed), seed, base.x, size, off_centre, _rivals(atoms, base)) if seed else []
        if not row or (rows and _follows_base(row, atoms, size)):
            break
        rows.append(row)
        small = [atom for atom in small if atom not in row]
        edge, allowed = _far_edge(extent(row), side), _SUBSTACK_DISTANCE * size
    return rows


def _far_edge(box: Rect, side: int) -> float:
    return box.y1 if side > 0 else box.y0


def _gaps(atoms: list[Atom], edge: float, side: int) -> dict[Atom, float]:
    return {atom: atom.y0 - edge if side > 0 else edge - atom.y1 for atom in atoms}


def _seed(near: list[Atom], centre: float, size: float) -> Atom | None:
    """The largest of those at the centre, which is surely no script within the limit."""
    reach = _LIMIT_GAP * size
    central = [atom for atom in near if atom.x0 - reach < centre < atom.x1 + reach]
    return min(central, key=lambda atom: (-atom.size, abs(atom.x - centre)), default=None)


def _band(atoms: list[Atom], seed: Atom) -> list[Atom]:
    """Those that are level with the seed, or may be scripts in its row."""
    script, level = _SCRIPT_HEIGHT * seed.size, _ROW_HEIGHT * seed.size
    return [atom for atom in atoms if abs(atom.axis - seed.axis) < (script if atom.size < seed.size else level)]


def _rivals(atoms: list[Atom], base: Rect) -> list[float]:
    """Where the other operators of the base's row stand."""
    operators = [atom for atom in atoms if atom.text in _WITH_LIMITS]
    return [atom.x for atom in operators if atom.y0 < base.y < atom.y1 and not base.x0 <= atom.x <= base.x1]


def _centred_run(
    band: list[Atom], seed: Atom, centre: float, size: float, off_centre: float, rivals: list[float]
) -> list[Atom]:
    """The longest run of neighbours around the seed that is centred, and short of the other operators."""
    first = last = at = band.index(seed)
    while first and band[first].x0 - band[first - 1].x1 < _LIMIT_GAP * size:
        first -= 1
    while last + 1 < len(band) and band[last + 1].x0 - band[last].x1 < _LIMIT_GAP * size:
        last += 1
    starts = [i for i in range(first, at + 1) if i == first or band[i].x0 - band[i - 1].x1 > ON_AXIS * size]
    ends = [i for i in range(at, last + 1) if i == last or band[i + 1].x0 - band[i].x1 > ON_AXIS * size]
    runs = [band[start : end + 1] for start in starts for end in ends]
    runs = [run for run in runs if not any(run[0].x0 < x < run[-1].x1 for x in rivals)]
    errors = [(abs(extent(run).x - centre), run) for run in runs]
    worst = min([off_centre * size, *(error + _AS_CENTRED * size for error, _ in errors)])
    return max((run for error, run in errors if error < worst), key=len, default=[])


def _follows_base(row: list[Atom], atoms: list[Atom], size: float) -> bool:
    """Whether the small type is rather a script in the row above or below."""
    box = extent(row)
    bases = (atom for atom in atoms if atom.size > SCRIPT_SIZE * size and not atom.centred)
    return any(-_SCRIPT_GAP < (box.x0 - a.x1) / size < _SCRIPT_GAP and a.y0 < box.y1 and box.y0 < a.y1 for a in bases)


def limit_latex(rows: list[list[Atom]], side: int) -> str:
    texts = [row_latex(row) for row in rows[::side]]
    if not texts:
        return ""
    latex = texts[0] if len(texts) == 1 else "\\substack{" + "\\\\".join(texts) + "}"
    return ("_" if side > 0 else "^") + symbols.argument(latex)


def with_limits(atoms: list[Atom]) -> list[Atom]:
    sizes = [atom.size for atom in atoms]
    if min(sizes) >= SCRIPT_SIZE * max(sizes):
        return atoms
    size = main_size(atoms)
    if min(sizes) >= SCRIPT_SIZE * size:
        size = max(sizes)
    small = [atom for atom in atoms if atom.size < SCRIPT_SIZE * size]
    atoms = _with_slanted_names(atoms, size)
    for base in [atom for atom in atoms if atom.size > SCRIPT_SIZE * size and _may_have_limits(atom)]:
        if _has_type_across(base, small, size) and base in atoms:
            atoms = _with_limits_of(base, atoms, size)
    return atoms


def _has_type_across(base: Atom, small: list[Atom], size: float) -> bool:
    """Whether any lies close above or below it. This is quick, and rules out most operators."""
    left, right = base.x0 - (_LIMIT_GAP + _WIDEST_PREFIX) * size, base.x1 + _LIMIT_GAP * size
    slack, reach = ON_AXIS * size / 2, _LIMIT_DISTANCE * size
    return any(
        -slack < atom.y0 - base.y1 < reach or -slack < base.y0 - atom.y1 < reach
        for atom in small
        if left < atom.x1 and atom.x0 < right
    )


def _with_slanted_names(atoms: list[Atom], size: float) -> list[Atom]:
    """Some authors type `max` as three variables, and still give it a limit."""
    letters = [atom for atom in atoms if atom.text in _OF_SLANTED_NAMES and atom.size > SCRIPT_SIZE * size]
    for match in _SLANTED_NAME.finditer("".join([atom.text for atom in letters])):
        name = letters[match.start() : match.end()]
        if all(a.axis == b.axis and b.x0 - a.x1 < ON_AXIS * a.size for a, b in pairwise(name)):
            box = extent(name)
            if any(box.x0 < a.x < box.x1 and 0 < a.y0 - box.y1 < _LIMIT_DISTANCE * size for a in atoms):
                atoms, whole = replaced(atoms, name, name[0], "")
                whole.text, whole.kind = match[0], Kind.LETTERS
    return atoms


def _with_limits_of(base: Atom, atoms: list[Atom], size: float) -> list[Atom]:
    prefixes = [atom for atom in atoms if atom.text in ("arg", "−")]
    prefixes = [atom for atom in prefixes if abs(atom.axis - base.axis) < 1 and -1 < base.x0 - atom.x1 < size / 2]
    slack = OFF_CENTRE if has_limits(base) else _LIMIT_OFF_CENTRE
    for name in [[*prefixes, base], [base]] if prefixes else [[base]]:
        below, above = (limit_rows(atoms, extent(name), side, min(base.size, size), slack) for side in (1, -1))
        if base.text not in symbols.BIG_OPERATORS:
            below, above = ([] if rows and _follows_base(rows[0], atoms, size) else rows for rows in (below, above))
            above = above if base.text in symbols.RELATIONS else []
        if below or above:
            parts = [*name, *(atom for row in below + above for atom in row)]
            atoms, whole = replaced(atoms, parts, base, _limits_latex(name, below, above))
            whole.text, whole.size = base.text, min(base.size, size)
            break
    return atoms


def has_limits(atom: Atom) -> bool:
    return atom.text in _WITH_LIMITS


def _may_have_limits(atom: Atom) -> bool:
    return atom.text in _SIGNS_WITH_LIMITS or (atom.kind is Kind.LETTERS and len(atom.text) > 1)


def _limits_latex(name: list[Atom], below: list[list[Atom]], above: list[list[Atom]]) -> str:
    latex = row_latex(name)
    if name[-1].text not in symbols.RELATIONS:
        return latex + limit_latex(below, 1) + limit_latex(above, -1)
    for command, rows in (("underset", below), ("overset", above[::-1])):
        if rows:
            latex = f"\\{command}{{{' '.join(map(row_latex, rows))}}}{{{latex}}}"
    return latex
