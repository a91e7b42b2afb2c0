"""Mathematics, on papers that real LaTeX typesets, so that the truth is known."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pymupdf
import pytest
from helpers import SHARED, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st

from paperscope.parse.layout.reader import parse_pdf
from paperscope.parse.math.inline import rows_of, words_text
from paperscope.parse.math.symbols import INLINE_MATH, SYMBOLS
from paperscope.parse.pages.fonts import font_named
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import Glyph, Word
from paperscope.parse.pages.text_layer import read_page

TYPESET = Path(__file__).parent / "typeset"
SOURCE = (TYPESET / "formulas.tex").read_text(encoding="utf-8")
DISPLAYS, INLINE = (re.findall(rf"^\\{kind}{{.*\n% (.*)", SOURCE, re.M) for kind in ("display", "inline"))
FILLER = "The running text of this paper says nothing new, but it fills its column as the text of any paper does. "
AS_PRINTED = {
    "mathptmx": [(r"\boldsymbol{\mu}", r"\mu")],  # it has no bold Greek
    "stix": [(r"\binom{n}{k}", r"\begin{pmatrix}n\\ k\end{pmatrix}")],  # it sets both alike
    "unicode": [(r"\binom{n}{k}", r"\begin{pmatrix}n\\ k\end{pmatrix}")],
}
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")


def pdflatex(folder, source):
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1000:]
    return folder / "paper.pdf"


@pytest.fixture
def typeset(tmp_path):
    def run(body, options=""):
        text = f"{FILLER * 4}\n{body}\n{FILLER * 4}"
        start = rf"\documentclass[{options}]{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}"
        return pdflatex(tmp_path, f"{start}{text}\\end{{document}}")

    return run


def formulas(path):
    return {element.label: element for element in parse_pdf(path).elements if element.kind == "formula"}


def assert_reads_as_typed(path, printed=()):
    elements = parse_pdf(path).elements
    expected = DISPLAYS
    for typed, seen in printed:
        expected = [latex.replace(typed, seen) for latex in expected]
    displays = [element for element in elements if element.kind == "formula"]
    assert [element.text for element in displays] == expected
    assert [element.label for element in displays] == [f"Equation {n + 1}" for n in range(len(DISPLAYS))]
    assert not any(element.doubt for element in displays)
    found = re.findall("Here comes (.*?) and then", " ".join(element.text for element in elements))
    assert [text.replace(" ± ", "±") for text in found] == [text.replace(" ± ", "±") for text in INLINE]


@needs_latex
def test_computer_modern_reads_as_typed(tmp_path):
    assert_reads_as_typed(pdflatex(tmp_path, SOURCE))


@pytest.mark.parametrize("fonts", ["lmodern", "mathptmx", "newtx", "stix", "txfonts", "unicode"])
def test_other_fonts_read_as_typed(fonts):
    assert_reads_as_typed(TYPESET / f"{fonts}.pdf", AS_PRINTED.get(fonts, ()))


@needs_latex
def test_what_the_parser_writes_is_latex(tmp_path):
    pieces = [*DISPLAYS, *(match for text in INLINE for match in INLINE_MATH.findall(text)), *SYMBOLS.values()]
    body = "\n".join(rf"\[\begin{{gathered}}{{}}{latex}\end{{gathered}}\]" for latex in pieces)
    start = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    assert pdflatex(tmp_path, f"{start}{body}\\end{{document}}").exists()


@needs_latex
def test_an_objective_keeps_its_constraints(typeset):
    rows = r"\max_x\;&f(x)\\\text{subject to }&g(x)\le0\text{ for all of the inputs}\nonumber\\y&=2"
    found = formulas(typeset(rf"\begin{{align}}{rows}\end{{align}}"))
    assert found["Equation 1"].text == r"\max_x f(x) \\ \text{subject to }g(x)\le0\text{ for all of the inputs}"
    assert found["Equation 2"].text == "y=2"


@needs_latex
def test_a_step_of_a_derivation_keeps_its_left_hand_side_only_while_that_is_true(typeset):
    found = formulas(typeset(r"\begin{align}L(w)&=a+b\\&=c\\&\le d\\&=e\end{align}"))
    assert [element.text for element in found.values()] == ["L(w)=a+b", "L(w)=c", r"L(w)\le d", "=e"]
    assert len({element.bbox[:2] for element in found.values()}) == 1


@needs_latex
@pytest.mark.parametrize("options", ["", "leqno", "fleqn", "twocolumn"])
def test_a_number_that_is_centred_on_two_rows_takes_both(typeset, options):
    split = r"\begin{split}x&=a\\&\quad+b\end{split}"
    found = formulas(typeset(rf"\begin{{gather}}{split}\\y=c\end{{gather}}", options))
    assert {label: element.text for label, element in found.items()} == {
        "Equation 1": r"x=a \\ +b",
        "Equation 2": "y=c",
    }


@needs_latex
def test_a_formula_that_breaks_over_lines_is_one_and_no_display(typeset):
    end = r"\hfill\break "
    path = typeset(rf"\par So $a+b={end}\frac{{c}}{{d}}+1$ and $x={end}0.5$ hold, and so does $y\in{end}S$.\par")
    assert r"So $a+b=\frac{c}{d}+1$ and $x=0.5$ hold, and so does $y\in S$." in parse_pdf(path).elements[1].text


@needs_latex
def test_what_a_sentence_stacks_stays_stacked(typeset):
    typed_and_read = {
        r"\ell_{\mbox{\footnotesize recon}}^{(l)}": r"\ell_{\text{recon}}^{(l)}",
        r"\frac{P\left(x\right)}{Q}": r"\frac{P(x)}{Q}",
        r"\log\raise.5ex\hbox{$\scriptstyle1$}\!/\!\hbox{$\scriptstyle\epsilon$}": r"\log\frac{1}{\epsilon}",
        r"\mathop{max}\limits_i f(i)": r"\max_i f(i)",
        r"\textstyle\binom{n-2}{k}^2": r"\binom{n-2}{k}^2",
        r"E=\mathchar'26\mkern-9mu h\omega": r"E=\hbar\omega",
        r"S=\mathop{\vcenter{\hbox{\LARGE$\times$}}}_{i}S_i": r"S=\mathop{\times}_i S_i",
        r"\widehat{AUC}\lesssim\widetilde{ROC}": r"\widehat{AUC}\lesssim\widetilde{ROC}",
        r"y=\dfrac{\ 9\ }{\ x\ }": r"y=\frac{9}{x}",
    }
    path = typeset("".join(f" Here comes ${typed}$ and then more words follow it." for typed in typed_and_read))
    text = " ".join(element.text for element in parse_pdf(path).elements)
    assert INLINE_MATH.findall(text) == list(typed_and_read.values())


@needs_latex
def test_a_fraction_that_is_alone_on_the_last_line_keeps_its_bar(typeset):
    path = typeset(r"\par So we need\hfill\break$\frac{\partial f(X_{t},y_{i})}{\partial y_{i}}$.\par")
    assert r"$\frac{\partial f(X_t,y_i)}{\partial y_i}$." in " ".join(e.text for e in parse_pdf(path).elements)


@needs_latex
def test_a_display_needs_no_relation(typeset):
    assert formulas(typeset(r"\[\frac{1+2x}{(1+x)(1-2x)}\]"))[None].text == r"\frac{1+2x}{(1+x)(1-2x)}"


def test_a_bracket_that_hangs_from_its_baseline_stands_on_the_row():
    opening, closing = (
        Glyph(text, x, 91.5, x + 4, 102.7, 92, 10, font_named("txexs")) for text, x in (("(", 105), (")", 114))
    )
    brackets = [Word(g.text, Rect(*g[1:5]), 10, 100, "txexs", False, True, (g,)) for g in (opening, closing)]
    assert words_text([glyph_word("f", 100, 100, 10), glyph_word("x", 109, 100, 10), *brackets], []) == "$f(x)$"


@needs_latex
def test_the_underlining_of_one_line_is_no_bar_over_the_next(typeset):
    path = typeset(r"\par\noindent\underline{Proceedings of the Workshop}\\Toronto, Canada, 12 pages.\par")
    assert "$" not in " ".join(element.text for element in parse_pdf(path).elements)


@needs_latex
def test_a_stray_script_puts_its_formula_in_doubt(typeset):
    assert "fits nowhere" in formulas(typeset(r"\[x=y\qquad{}_{ab}\]"))[None].doubt


@needs_latex
def test_the_steps_of_an_algorithm_keep_their_tall_fractions_and_limits(typeset):
    steps = r"1: $x\gets\dfrac{a+b}{c}$\\2: $y\gets\displaystyle\sum_{i=1}^n x_i$\\3: return $y$"
    page = read_page(pymupdf.open(typeset(rf"\newpage\thispagestyle{{empty}}\noindent {steps}\newpage"))[1])
    rows = rows_of([word for line in page.lines for word in line.words], page.bars)
    texts = [words_text(row, page.bars) for row in rows]
    assert texts == [r"1: $x\gets\frac{a+b}{c}$", r"2: $y\gets\sum_{i=1}^n x_i$", "3: return $y$"]


def test_prices_are_not_taken_for_mathematics():
    assert INLINE_MATH.findall(r"It costs $5 or $6, and $x_i$ costs $10-$20 for $\{a\}$.") == ["x_i", r"\{a\}"]


def glyph_word(text, x, y, size, font="CMMI10"):
    glyph = Glyph(text, x, y - 0.7 * size, x + size / 2, y, y, size, font_named(font))
    return Word(text, Rect(*glyph[1:5]), size, y, font, False, True, (glyph,))


def test_the_doubled_letters_of_word_are_read_once():
    word = glyph_word("𝑥", 0, 10, 10, "CambriaMath")
    word.glyphs += (word.glyphs[0]._replace(x0=word.box.x1),)
    assert words_text([word, glyph_word("𝑖", 5, 12, 7, "CambriaMath")], []) == "$x_i$"


places = st.integers(0, 30)


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("x1=∑√({)|ˆ.⏟⎛⎝\u0338E−"), places, places, st.sampled_from([5, 7, 10]))),
    st.lists(st.tuples(places, places, st.integers(1, 30)), max_size=4),
)
def test_any_heap_of_glyphs_and_bars_gives_balanced_braces(glyphs, strokes):
    bars = sorted((Rect(x, y, x + width, y + 0.4) for x, y, width in strokes), key=lambda bar: bar.y0)
    words = [glyph_word(*glyph) for glyph in glyphs]
    for row in [words, *rows_of(words, bars)]:
        for latex in words_text(row, bars).split("$")[1::2]:
            assert len(re.findall(r"(?<!\\){", latex)) == len(re.findall(r"(?<!\\)}", latex))


@cache
def text_of(paper):
    return "\n".join(element.text for element in parse_pdf(SHARED / f"{paper}.pdf").elements)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("paper", "latex"),
    [
        ("papers/pdfs/roselora", r"\begin{cases}d_2,&\mathbf{b}_i=0,\\ s_a d_2,&\mathbf{b}_i\ne0.\end{cases}"),
        ("dense/pdfs/other-48", r"\text{RMSE}=\sqrt{\frac{1}{N}\sum_{i=1}^N(\hat{\mathbf{y}}^i-\mathbf{y}^i)^2}"),
        ("dense/pdfs/other-412", r"\frac{d\mathcal{L}}{d\mathbf{z}}=-\sum_{i=1}^n m_i"),  # has its source as its text
        ("regions/pdfs/icml13_9", r"S(\alpha)=\frac{1}{2}("),  # has its bars as images
    ],
)
def test_real_papers(paper, latex):
    assert latex in text_of(paper)
