"""The review track's tables, as plain text cells that the terminal and the HTML report both show."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from paperscope.report.privacy import public_setting
from paperscope.review.analysis import Figure, Finding

# A figure's name: its heading, and its decimals.
_TABLES = {
    "Decisions against the baseline": {
        "changed": ("Changed, %", 1),
        "changed_beyond_chance": ("Beyond chance", 1),
        "jaccard": ("Jaccard", 2),
        "kappa": ("Kappa", 2),
    },
    "Decisions against the real ones": {"real_agreement": ("Agreement, %", 1), "real_kappa": ("Kappa", 2)},
    "Ratings": {
        "first_rating": ("First", 2),
        "final_rating": ("Final", 2),
        "final_rating_shift": ("Final, less the baseline's", 2),
    },
    "Discussion": {
        "discussion_change": ("Rating change", 2),
        "first_spread": ("Spread before", 2),
        "convergence": ("Fall in spread", 2),
    },
    "Text": {
        "review_words": ("Review, words", 0),
        "update_words": ("Update, words", 0),
        "similarity": ("Likeness to meta-review", 2),
    },
}
_PLOTS = {"changed": "Decisions changed, %", "final_rating_shift": "Shift in the final rating"}
WIDTH, LEFT, RIGHT, ROW = 560, 250, 540, 24


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[tuple[str, list[tuple[str, str]]]]
    """A name, and for each column a value and its interval."""


class Plot(NamedTuple):
    title: str
    ticks: list[tuple[float, str]]
    zero: float
    rows: list[tuple[str, bool, float, float, float]]
    """A name, whether it is the rerun, and where its value and its interval's ends lie."""


class Study(NamedTuple):
    title: str
    tables: list[Table]
    plots: list[Plot]
    notes: list[str]


def studies(findings: Sequence[Finding]) -> list[Study]:
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.study].append(finding)
    return [_study(group) for group in groups.values()]


def _study(findings: list[Finding]) -> Study:
    names = [_name(finding, findings) for finding in findings]
    tables = []
    for title, columns in _TABLES.items():
        shown = {key: column for key, column in columns.items() if any(key in f.figures for f in findings)}
        rows = [
            (name, [_cell(f.figures.get(key), digits, key in f.effects) for key, (_, digits) in shown.items()])
            for name, f in zip(names, findings, strict=True)
            if shown.keys() & f.figures.keys()
        ]
        tables += [Table(title, [heading for heading, _ in shown.values()], rows)] * bool(rows)
    for side in ("acceptance", "rejection"):
        given = [(name, f.reasons[side]) for name, f in zip(names, findings, strict=True) if f.reasons[side]]
        rows = [(name, [(f"{share:.0f}", "") for share in shares.values()]) for name, shares in given]
        tables += [Table(f"Reasons for {side}, % of reviews, by keyword", list(given[0][1]), rows)] if rows else []
    plots = [plot for key, title in _PLOTS.items() if (plot := _plot(title, key, names, findings))]
    first, roles = findings[0], {finding.role for finding in findings}
    notes = ["Under each value is its 95% interval. * marks an effect: its interval excludes zero."]
    notes += ["There is no baseline to compare with. Simulate the setting BASELINE."] * ("baseline" not in roles)
    notes += ["`review analyze --rerun-seed N` shows how many decisions change by chance."] * (
        roles == {"baseline", "setting"} and "/" not in first.study
    )
    notes += [
        f"{name}: {f.unreadable_reviews} reviews had no readable rating, and {f.undecided} papers no decision. "
        "They are left out."
        for name, f in zip(names, findings, strict=True)
        if f.unreadable_reviews or f.undecided
    ]
    notes += [
        f"{name}: prompts were shortened for {f.shortened} papers, and replies cut off for {f.truncated}."
        for name, f in zip(names, findings, strict=True)
        if f.shortened or f.truncated
    ]
    return Study(f"{first.dataset}, {public_setting(first.model)}, {first.papers} papers", tables, plots, notes)


def _name(finding: Finding, findings: list[Finding]) -> str:
    if finding.role == "chance":
        return f"chance (baseline, seed {finding.seed})"
    twins = [f for f in findings if f.setting == finding.setting and f.role == finding.role]
    if len(twins) == 1:
        return finding.setting
    by_seed = len({twin.seed for twin in twins}) == len(twins)
    return f"{finding.setting} ({f'seed {finding.seed}' if by_seed else finding.simulation[-10:]})"


def _cell(figure: Figure | None, digits: int, is_effect: bool) -> tuple[str, str]:
    if not figure:
        return "–", ""
    limits = (
        "" if figure.low is None or figure.high is None else f"{figure.low:z.{digits}f} to {figure.high:z.{digits}f}"
    )
    return f"{figure.value:z.{digits}f}" + "*" * is_effect, limits


def _plot(title: str, key: str, names: list[str], findings: list[Finding]) -> Plot | None:
    rows = [(name, f, f.figures[key]) for name, f in zip(names, findings, strict=True) if key in f.figures]
    if not rows:
        return None
    spans = [
        [figure.value if end is None else end for end in (figure.value, figure.low, figure.high)] for *_, figure in rows
    ]
    low, high = min(0, *map(min, spans)), max(0.1, *map(max, spans))
    step = next(step for step in (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50) if (high - low) / step <= 5)
    marks = [step * n for n in range(int(low // step), -int(-high // step) + 1)]

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (value - marks[0]) / (marks[-1] - marks[0]), 1)

    placed = [
        (name, f.role == "chance", x(s[0]), x(s[1]), x(s[2])) for (name, f, _), s in zip(rows, spans, strict=True)
    ]
    return Plot(title, [(x(mark), f"{mark:g}") for mark in marks], x(0), placed)
