"""Tables typeset by LaTeX, whose true cells are therefore known."""

import pytest
from latex import needs_latex, typeset

from paperscope.parse.tables.grid import Entry, Grid
from paperscope.parse.tables.soundness import doubt

pytestmark = [needs_latex, pytest.mark.slow]


def grid(text):
    return [[cell.strip() for cell in row.split("|")] for row in text.strip().split("\n")]


GROUPED = """
Data | Steps | MSE | MAE
Rain | 96 | 0.11 | 0.21
Rain | 192 | 0.12 | 0.22
Rain | 336 | 0.13 | 0.23
Wind | 96 | 0.14 | 0.24
Wind | 192 | 0.15 | 0.25
"""


def grouped(*labels, rule=""):
    """The table above, with the first cell of each row as given."""
    rows = [" & ".join([label, *row[1:]]) + r" \\" for label, row in zip(labels, grid(GROUPED)[1:], strict=True)]
    body = " ".join([*rows[:3], rule, *rows[3:]])
    return (
        rf"\begin{{tabular}}{{llcc}} \toprule Data & Steps & MSE & MAE \\ \midrule {body} \bottomrule \end{{tabular}}"
    )


TABLES = {
    "columns that are closer than words": (
        r"""\setlength{\tabcolsep}{1.2pt}\begin{tabular}{lcccccc} \toprule
        Models & \across2{Autoformer} & \across2{FEDformer} & \across2{Crossformer} \\
        Metric & MSE & MAE & MSE & MAE & MSE & MAE \\ \midrule
        Electricity & 0.161 & 0.257 & 0.215 & 0.327 & 0.222 & 0.335 \\
        Solar energy & 0.198 & 0.261 & 0.747 & 0.649 & 0.285 & 0.392 \\ \bottomrule \end{tabular}""",
        """Models | Autoformer | Autoformer | FEDformer | FEDformer | Crossformer | Crossformer
        Metric | MSE | MAE | MSE | MAE | MSE | MAE
        Electricity | 0.161 | 0.257 | 0.215 | 0.327 | 0.222 | 0.335
        Solar energy | 0.198 | 0.261 | 0.747 | 0.649 | 0.285 | 0.392""",
    ),
    "a name and values that touch": (
        r"""\setlength{\tabcolsep}{0.3pt}\begin{tabular}{lrr} \toprule Method & Dev & Test \\ \midrule
        Old & 3.80 & 3.74 \\ New & 3.72 & 3.49 \\ Best & 3.83 & 3.63 \\ Streaming & 13.87 & 13.68 \\
        \bottomrule \end{tabular}""",
        """Method | Dev | Test
        Old | 3.80 | 3.74
        New | 3.72 | 3.49
        Best | 3.83 | 3.63
        Streaming | 13.87 | 13.68""",
    ),
    "a title in lower case, over rows in lower case": (
        r"""\begin{tabular}{lcc} \toprule Method & Dev & Test \\ \midrule Full & 3.6 & 9.4 \\
        \multicolumn3l{\emph{without a teacher}} \\ no loss & 2.5 & 7.6 \\ no mask & 3.3 & 1.3 \\
        \bottomrule \end{tabular}""",
        """Method | Dev | Test
        Full | 3.6 | 9.4
        without a teacher | |
        no loss | 2.5 | 7.6
        no mask | 3.3 | 1.3""",
    ),
    "close headings that end in arrows": (
        r"""\setlength{\tabcolsep}{1.5pt}\begin{tabular}{lccc} \toprule
        Encoder & Colour$\uparrow$ & Shape$\uparrow$ & Texture$\downarrow$ \\ \midrule
        Small & 0.3750 & 0.3576 & 0.4156 \\ Large & 0.4168 & 0.3922 & 0.4639 \\ \bottomrule \end{tabular}""",
        """Encoder | Colour↑ | Shape↑ | Texture↓
        Small | 0.3750 | 0.3576 | 0.4156
        Large | 0.4168 | 0.3922 | 0.4639""",
    ),
    "three levels of headings over rules": (
        r"""\begin{tabular}{lccccc} \toprule
        \lowered1{Model} & \across4{Open book} & \lowered1{Mean} \\ \cmidrule(lr){2-5}
        & \across2{Dev set} & \across2{Test set} & \\ \cmidrule(lr){2-3} \cmidrule(lr){4-5}
        & EM & F1 & EM & F1 & \\ \midrule
        Base & 70.1 & 75.0 & 69.3 & 74.2 & 72.2 \\ Ours & 81.2 & 86.0 & 79.0 & 85.5 & 82.9 \\
        \bottomrule \end{tabular}""",
        """Model | Open book | Open book | Open book | Open book | Mean
        Model | Dev set | Dev set | Test set | Test set | Mean
        Model | EM | F1 | EM | F1 | Mean
        Base | 70.1 | 75.0 | 69.3 | 74.2 | 72.2
        Ours | 81.2 | 86.0 | 79.0 | 85.5 | 82.9""",
    ),
    "uneven spans with no rule under them": (
        r"""\begin{tabular}{lccccc} \toprule
        \lowered{.5}{Model} & \across3{Reading} & \across2{Sums} \\
        & News & Tales & Law & Easy & Hard \\ \midrule
        Base & 70.1 & 75.0 & 69.3 & 74.2 & 12.2 \\ Ours & 81.2 & 86.0 & 79.0 & 85.5 & 22.9 \\
        \bottomrule \end{tabular}""",
        """Model | Reading | Reading | Reading | Sums | Sums
        Model | News | Tales | Law | Easy | Hard
        Base | 70.1 | 75.0 | 69.3 | 74.2 | 12.2
        Ours | 81.2 | 86.0 | 79.0 | 85.5 | 22.9""",
    ),
    "headings that wrap, and headings that are numbers": (
        r"""\begin{tabular}{lccc} \toprule
        \lowered{.7}{Method} & \lowered{.7}{\lines{Peak\\Memory}} & \across2{Sparsity} \\ \cmidrule{3-4}
        & & 0.5 & 0.75 \\ \midrule
        Base & 12.5 & 61.0 & 55.1 \\ Ours & 8.25 & 63.4 & 60.2 \\ \bottomrule \end{tabular}""",
        """Method | Peak Memory | Sparsity | Sparsity
        Method | Peak Memory | 0.5 | 0.75
        Base | 12.5 | 61.0 | 55.1
        Ours | 8.25 | 63.4 | 60.2""",
    ),
    "rotated headings": (
        r"""\begin{tabular}{lccc} \toprule
        Method & \rotatebox{90}{road} & \rotatebox{90}{traffic light} & \rotatebox{90}{sky} \\ \midrule
        Base & 97.1 & 61.0 & 93.1 \\ Ours & 98.2 & 63.4 & 94.2 \\ \bottomrule \end{tabular}""",
        """Method | road | traffic light | sky
        Base | 97.1 | 61.0 | 93.1
        Ours | 98.2 | 63.4 | 94.2""",
    ),
    "labels centred on their rows": (grouped(r"\lowered1{Rain}", "", "", r"\lowered{.5}{Wind}", ""), GROUPED),
    "labels on their first rows": (grouped("Rain", "", "", "Wind", ""), GROUPED),
    "labels on their last rows": (grouped("", "", "Rain", "", "Wind"), GROUPED),
    "labels on their last rows, between rules": (grouped("", "", "Rain", "", "Wind", rule=r"\midrule"), GROUPED),
    "labels raised from their last rows": (grouped("", "", r"\lowered{-1}{Rain}", "", r"\lowered{-.5}{Wind}"), GROUPED),
    "rotated labels": (
        grouped(r"\lowered{1.6}{\rotatebox{90}{Rain}}", "", "", r"\lowered{1.2}{\rotatebox{90}{Wind}}", ""),
        GROUPED,
    ),
    "a label that leaves the rows around its group alone": (
        r"""\begin{tabular}{llc} \toprule Size & Method & Score \\ \midrule
        & Chance & 25.0 \\ \lowered{.5}{7B} & Old & 60.1 \\ & New & 62.3 \\ & Human & 90.0 \\ & Oracle & 99.0 \\
        \bottomrule \end{tabular}""",
        """Size | Method | Score
        | Chance | 25.0
        7B | Old | 60.1
        7B | New | 62.3
        | Human | 90.0
        | Oracle | 99.0""",
    ),
    "titles, and values that span columns or rows": (
        r"""\begin{tabular}{lcccc} \toprule Setting & Short texts & Code & Long documents & Maths \\ \midrule
        \across5{\emph{Shared by every run of the study}} \\
        Optimiser & \across4{AdamW} \\ Batch & 16 & 32 & 8 & 64 \\ \midrule
        Rate & 0.1 & \lowered{.5}{0.2} & 0.3 & 0.4 \\ Decay & 0.5 & & 0.7 & 0.8 \\ Warm-up & 0.6 & 0.1 & & 0.9 \\
        \bottomrule \end{tabular}""",
        f"""Setting | Short texts | Code | Long documents | Maths
        {" | ".join(["Shared by every run of the study"] * 5)}
        Optimiser | AdamW | AdamW | AdamW | AdamW
        Batch | 16 | 32 | 8 | 64
        Rate | 0.1 | 0.2 | 0.3 | 0.4
        Decay | 0.5 | 0.2 | 0.7 | 0.8
        Warm-up | 0.6 | 0.1 | | 0.9""",
    ),
    "cells with paragraphs": (
        r"""\begin{tabular}{p{.8in}p{1.5in}p{1.6in}} \toprule Task & Question & Answer \\ \midrule
        Date Reading & Today is the first of May. What was the date a week ago? & It was 24 April. \\
        Coin & A coin is flipped. & The coin was heads up, and one flip turns it over. So it is tails up. \\
        Sums & What is 2 and 2? & Four. \\ \bottomrule \end{tabular}""",
        """Task | Question | Answer
        Date Reading | Today is the first of May. What was the date a week ago? | It was 24 April.
        Coin | A coin is flipped. | The coin was heads up, and one flip turns it over. So it is tails up.
        Sums | What is 2 and 2? | Four.""",
    ),
    "a ruled grid with merged cells": (
        r"""\begin{tabular}{|l|p{1in}|r|r|} \hline
        Illness & Measure & \multicolumn2{l|}{How often was it seen?} \\ \cline{3-4} & & Weekly & Monthly \\ \hline
        Asthma & Count of all those who replied & 1 200 & 31 \\ \cline{2-4} & Share & 6.3\% & 4.4\% \\ \hline
        \end{tabular}""",
        """Illness | Measure | How often was it seen? | How often was it seen?
        Illness | Measure | Weekly | Monthly
        Asthma | Count of all those who replied | 1 200 | 31
        Asthma | Share | 6.3% | 4.4%""",
    ),
    "ticks and crosses in sparse columns": (
        r"""\begin{tabular}{lcccc} \toprule Model & Norm & Gate & Bias & Error \\ \midrule
        A & & & & 24.81 \\ B & & \checkmark & & 25.09 \\ C & \checkmark & $\times$ & & 24.23 \\
        D & & & \checkmark & 23.72 \\ \bottomrule \end{tabular}""",
        """Model | Norm | Gate | Bias | Error
        A | | | | 24.81
        B | | ✓ | | 25.09
        C | ✓ | × | | 24.23
        D | | | ✓ | 23.72""",
    ),
    "deviations beside and under their values": (
        r"""\begin{tabular}{lcc} \toprule Model & Dev & Test \\ \midrule
        Base & 70.1 $\pm$ 0.3 & $-2.5$ \\ Ours & 81.2 & 79.0 \\ & (0.2) & (0.4) \\ \bottomrule \end{tabular}""",
        """Model | Dev | Test
        Base | 70.1 ± 0.3 | −2.5
        Ours | 81.2 (0.2) | 79.0 (0.4)""",
    ),
    "mathematics in cells": (
        r"""\begin{tabular}{lcc} \toprule Rule & Rate & Steps \\ \midrule
        Slow & \underline{$10^{-3}$} & 20 \\ Fast & $10^{-2}$ & 10 \\
        Mean & $\frac{a}{n+1}$ & $\displaystyle\frac{1}{25}$ \\
        \bottomrule \end{tabular}""",
        r"""Rule | Rate | Steps
        Slow | $10^{-3}$ | 20
        Fast | $10^{-2}$ | 10
        Mean | $\frac{a}{n+1}$ | $\frac{1}{25}$""",
    ),
    "whole numbers under one short heading and a title": (
        r"""\begin{tabular}{llr} \toprule & & Failed \\ \midrule \across3{With no instruction} \\ \midrule
        \lowered{.5}{Old} & Zero-shot & 0 \\ & Few-shot & 4 \\ \lowered{.5}{New} & Zero-shot & 300 \\
        & Few-shot & 7 \\ \midrule All & Both & 311 \\ \bottomrule \end{tabular}""",
        """| | Failed
        With no instruction | With no instruction | With no instruction
        Old | Zero-shot | 0
        Old | Few-shot | 4
        New | Zero-shot | 300
        New | Few-shot | 7
        All | Both | 311""",
    ),
    "no rule at the foot": (
        r"""\begin{tabular}{ll} \toprule Metric & Meaning \\ \midrule
        R & How long the debate went on \\ C & How many agents changed their minds \\ \end{tabular}""",
        """Metric | Meaning
        R | How long the debate went on
        C | How many agents changed their minds""",
    ),
    "headings that nearly touch over one rule": (
        r"""\setlength{\tabcolsep}{2.2pt}\begin{tabular}{lcccc} \toprule
        & \across2{Crossformers} & \across2{with adapters} \\ \cmidrule{2-5} Data & MSE & MAE & MSE & MAE \\ \midrule
        Rain & 0.161 & 0.257 & 0.215 & 0.327 \\ Wind & 0.198 & 0.261 & 0.747 & 0.649 \\ \bottomrule \end{tabular}""",
        """| Crossformers | Crossformers | with adapters | with adapters
        Data | MSE | MAE | MSE | MAE
        Rain | 0.161 | 0.257 | 0.215 | 0.327
        Wind | 0.198 | 0.261 | 0.747 | 0.649""",
    ),
    "a rotated label over a last row that spans its column": (
        r"""\begin{tabular}{llc} \toprule & Steps & Error \\ \midrule
        \lowered{1.6}{\rotatebox{90}{Rain}} & 96 & 0.11 \\ & 192 & 0.12 \\ & 336 & 0.13 \\ \midrule
        \across2{Mean of all} & 0.12 \\ \bottomrule \end{tabular}""",
        """| Steps | Error
        Rain | 96 | 0.11
        Rain | 192 | 0.12
        Rain | 336 | 0.13
        Mean of all | Mean of all | 0.12""",
    ),
    "a label that is typed on two rows": (
        r"""\begin{tabular}{llc} \toprule Data & Split & Score \\ \midrule
        \lowered{.5}{Books} & Dev & 70.1 \\ & Test & 71.2 \\ \midrule Books & Dev & 72.3 \\ + News & Test & 73.4 \\
        \bottomrule \end{tabular}""",
        """Data | Split | Score
        Books | Dev | 70.1
        Books | Test | 71.2
        Books + News | Dev | 72.3
        Books + News | Test | 73.4""",
    ),
    "tall formulas": (
        r"""\renewcommand{\arraystretch}{2}\begin{tabular}{lcc} \toprule Method & Cost & Error \\ \midrule
        Old & $O\left(\frac{d^3}{k^2(1-g)}\right)$ & $\frac12(y-x)^2$ \\
        New & $O\left(\sqrt{\frac{d}{n}+\frac{d^2}{mn}}\right)$ & $T^{\frac23}V_T^{\frac13}+d$ \\
        \bottomrule \end{tabular}""",
        r"""Method | Cost | Error
        Old | $O(\frac{d^3}{k^2(1-g)})$ | $\frac{1}{2}(y-x)^2$
        New | $O(\sqrt{\frac{d}{n}+\frac{d^2}{mn}})$ | $T^{\frac{2}{3}}V_T^{\frac{1}{3}}+d$""",
    ),
    "names that only some rows have": (
        r"""\begin{tabular}{llc} \toprule Locus & Gene & Loss \\ \midrule L1 & & 1.0 \\ L2 & katE & 1.5 \\
        L3 & & 2.5 \\ L4 & & 3.5 \\ L5 & csrA & 4.5 \\ L6 & & 5.5 \\ \bottomrule \end{tabular}""",
        """Locus | Gene | Loss
        L1 | | 1.0
        L2 | katE | 1.5
        L3 | | 2.5
        L4 | | 3.5
        L5 | csrA | 4.5
        L6 | | 5.5""",
    ),
    "a single heading, with no rule above it": (
        r"""\begin{tabular}{ll} & Corpora \\ \midrule Small & Speech \\ Large & News \\ \bottomrule \end{tabular}""",
        """| Corpora
        Small | Speech
        Large | News""",
    ),
    "a footnote inside the rules": (
        r"""\begin{tabular}{lcc} \toprule Set & Train & Test \\ \midrule Rain & 21 & 5 \\ Wind & 28 & 3 \\ \midrule
        \multicolumn3{p{2.6in}}{*\qquad\sentence\sentence} \\ \bottomrule \end{tabular}""",
        """Set | Train | Test
        Rain | 21 | 5
        Wind | 28 | 3""",
    ),
    "close values with stars and deviations": (
        r"""\setlength{\tabcolsep}{2.4pt}\begin{tabular}{lcccc} \toprule Method & A & B & C & D \\ \midrule
        Old & $0.14$ & $0.32$ & 76.4 (3.8) & 20.4 \\ New & $0.21^*$ & $0.41^*$ & 75.1 (2.5) & 17.5 \\
        \bottomrule \end{tabular}""",
        """Method | A | B | C | D
        Old | 0.14 | 0.32 | 76.4 (3.8) | 20.4
        New | 0.21∗ | 0.41∗ | 75.1 (2.5) | 17.5""",
    ),
    "titles over the values only": (
        r"""\begin{tabular}{lccc} \toprule & A & B & C \\ \midrule All & 0.1 & 0.2 & 0.3 \\ \midrule & & Spring \\
        Old & 0.7 & 4.5 & 3.4 \\ New & 0.9 & 3.6 & 2.7 \\ Best & 0.4 & 4.7 & 3.2 \\ \bottomrule \end{tabular}""",
        """| A | B | C
        All | 0.1 | 0.2 | 0.3
        Spring | | |
        Old | 0.7 | 4.5 | 3.4
        New | 0.9 | 3.6 | 2.7
        Best | 0.4 | 4.7 | 3.2""",
    ),
    "a label on the first two rows of each group": (
        r"""\begin{tabular}{llc} \toprule Task & Method & Score \\ \midrule
        Maze & Old & 1.5 \\ Large & New & 2.5 \\ & Best & 3.5 \\ & Ours & 4.5 \\ \midrule
        Cave & Old & 5.5 \\ Small & New & 6.5 \\ & Best & 7.5 \\ & Ours & 8.5 \\ \bottomrule \end{tabular}""",
        """Task | Method | Score
        Maze Large | Old | 1.5
        Maze Large | New | 2.5
        Maze Large | Best | 3.5
        Maze Large | Ours | 4.5
        Cave Small | Old | 5.5
        Cave Small | New | 6.5
        Cave Small | Best | 7.5
        Cave Small | Ours | 8.5""",
    ),
    "labels on first rows, which could also pass for centred ones": (
        r"""\begin{tabular}{llc} \toprule Edges & Measure & Score \\ \midrule
        Near & Recall & 73.8 \\ & Precision & 67.7 \\ Far & Recall & 34.5 \\ & Precision & 38.5 \\
        \bottomrule \end{tabular}""",
        """Edges | Measure | Score
        Near | Recall | 73.8
        Near | Precision | 67.7
        Far | Recall | 34.5
        Far | Precision | 38.5""",
    ),
    "a label beside the second line of a tall row": (
        r"""\begin{tabular}{lp{1.1in}c} \toprule Type & Question & Score \\ \midrule
        \lowered{1}{Easy} & Where are old pictures kept when nobody wants them? & 0.3 \\ & Why? & 0.4 \\ \midrule
        \lowered{1}{Hard} & How does a person go to space and come back again? & 0.5 \\ & When? & 0.6 \\
        \bottomrule \end{tabular}""",
        """Type | Question | Score
        Easy | Where are old pictures kept when nobody wants them? | 0.3
        Easy | Why? | 0.4
        Hard | How does a person go to space and come back again? | 0.5
        Hard | When? | 0.6""",
    ),
    "names in two lines that are spaced widely": (
        r"""\renewcommand{\arraystretch}{1.8}\begin{tabular}{lcc} \toprule Task & Old & New \\ \midrule
        \lines{Image \\ Ranking} & 48.6 & 51.5 \\ \midrule \lines{Text \\ Creation} & 21.2 & 49.8 \\
        \bottomrule \end{tabular}""",
        """Task | Old | New
        Image Ranking | 48.6 | 51.5
        Text Creation | 21.2 | 49.8""",
    ),
    "errors above and below a value": (
        r"""\begin{tabular}{lc} \toprule Name & Value \\ \midrule
        Mass & 7.50\rlap{\textsuperscript{+0.22}}\textsubscript{-0.20} \\ Heat & 2.55 \\ \bottomrule \end{tabular}""",
        """Name | Value
        Mass | 7.50^+0.22_-0.20
        Heat | 2.55""",
    ),
    "a list in lower case": (
        r"""\begin{tabular}{l} \toprule Prompt \\ \midrule were known for \\ have a reputation for \\ liked to \\
        \bottomrule \end{tabular}""",
        """Prompt
        were known for
        have a reputation for
        liked to""",
    ),
    "texts with their only rule near the foot": (
        r"""\begin{tabular}{lp{1.5in}} A & The inquiry found that poor planning had led to the leak. \\
        B & The firm admitted that the leak came from poor planning. \\ \hline Label & It was at fault \end{tabular}""",
        """A | The inquiry found that poor planning had led to the leak.
        B | The firm admitted that the leak came from poor planning.
        Label | It was at fault""",
    ),
    "close values with arrows": (
        r"""\setlength{\tabcolsep}{1.5pt}\begin{tabular}{llll} \toprule Method & A & B & C \\ \midrule
        Old & 58.0 & 73.6 & 76.0 \\ Full & 61.3 & 74.5 & 76.6 \\ Best & 62.3 & 75.5 & 77.6 \\
        New & 57.2 $\downarrow$ & 72.5 $\downarrow$ & 75.5 $\downarrow$ \\ \bottomrule \end{tabular}""",
        """Method | A | B | C
        Old | 58.0 | 73.6 | 76.0
        Full | 61.3 | 74.5 | 76.6
        Best | 62.3 | 75.5 | 77.6
        New | 57.2 ↓ | 72.5 ↓ | 75.5 ↓""",
    ),
    "groups between rules that stop short of their labels": (
        r"""\begin{tabular}{llc} \toprule Stage & Model & Score \\ \midrule & Base & 0.5 \\ \cmidrule{2-3}
        & A & 1.5 \\ One & B & 2.5 \\ & C & 3.5 \\ \cmidrule{2-3} & A & 4.5 \\ Two & B & 5.5 \\ & C & 6.5 \\
        \bottomrule \end{tabular}""",
        """Stage | Model | Score
        | Base | 0.5
        One | A | 1.5
        One | B | 2.5
        One | C | 3.5
        Two | A | 4.5
        Two | B | 5.5
        Two | C | 6.5""",
    ),
    "two tables side by side under one caption": (
        r"""\begin{tabular}[t]{lc} \toprule Model & Error \\ \midrule Base & 1.5 \\ Ours & 1.2 \\
        \bottomrule \end{tabular}
        \quad\begin{tabular}[t]{lcc} \toprule Size & Hours & Cost \\ \midrule Small & 3.5 & 9.0 \\ \bottomrule
        \end{tabular}""",
        """Model | Error |
        Base | 1.5 |
        Ours | 1.2 |
        Size | Hours | Cost
        Small | 3.5 | 9.0""",
    ),
    "two tables of one width that touch": (
        r"""\begin{tabular*}{3in}{@{\extracolsep{\fill}}lcccc} \toprule Model & A & B & C & D \\ \midrule
        Base & 10.125 & 20.125 & 30.125 & 40.125 \\ Ours & 11.125 & 21.125 & 31.125 & 41.125 \\
        \bottomrule \end{tabular*}\\
        \begin{tabular*}{3in}{@{\extracolsep{\fill}}lccc} \toprule Model & E & F & G \\ \midrule
        Base & 50.125 & 60.125 & 70.125 \\ Ours & 51.125 & 61.125 & 71.125 \\ \bottomrule \end{tabular*}""",
        """Model | A | B | C | D
        Base | 10.125 | 20.125 | 30.125 | 40.125
        Ours | 11.125 | 21.125 | 31.125 | 41.125
        Model | E | F | G |
        Base | 50.125 | 60.125 | 70.125 |
        Ours | 51.125 | 61.125 | 71.125 |""",
    ),
}


def captioned(tabular, caption="Scores."):
    return rf"\prose\begin{{table}}[h]\centering\caption{{{caption}}}{tabular}\end{{table}}\prose\clearpage"


def tables_of(elements):
    return [element for element in elements if element.kind == "table"]


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    body = "\n".join(captioned(tabular) for tabular, _ in TABLES.values())
    return dict(zip(TABLES, tables_of(typeset(tmp_path_factory.mktemp("tables"), body)), strict=True))


@pytest.mark.parametrize("kind", TABLES)
def test_every_cell_is_in_its_place(parsed, kind):
    assert (parsed[kind].rows, parsed[kind].doubt) == (grid(TABLES[kind][1]), None)


def test_header_rows_are_kept(parsed):
    assert parsed["three levels of headings over rules"].header_rows == [0, 1, 2]
    assert parsed["headings that wrap, and headings that are numbers"].header_rows == [0, 1]
    assert parsed["two tables side by side under one caption"].header_rows == [0, 3]


def test_an_underline_is_told_from_the_bar_of_a_fraction(parsed):
    assert parsed["mathematics in cells"].underlined == [(1, 1)]


SITES = "Site | Depth | Flow\nAlder | 1.4 | 22.5\nBirch | 2.9 | 17.0\nCedar | 0.8 | 40.2"
HEAD, BODY = r"Site & Depth & Flow \\", r"Alder & 1.4 & 22.5 \\ Birch & 2.9 & 17.0 \\ Cedar & 0.8 & 40.2 \\"
RULED = rf"\begin{{tabular}}{{lcc}} \toprule {HEAD} \midrule {BODY} \bottomrule \end{{tabular}}"


def test_bold_and_underlined_cells_are_kept_and_shown(tmp_path):
    marked = RULED.replace("22.5", r"\underline{22.5}").replace("40.2", r"\textbf{40.2} $\pm$ 0.1")
    marked = marked.replace("2.9", r"$\mathbf{2.9}$").replace("Site", r"\textbf{Site}")
    (table,) = tables_of(typeset(tmp_path, captioned(marked + r"\\ \footnotesize Note: dry season.")))
    assert table.rows == grid(SITES.replace("40.2", "40.2 ± 0.1"))
    assert (table.bold, table.underlined) == ([(0, 0), (2, 1), (3, 2)], [(1, 2)])
    assert table.text.split("\n") == [
        "Table 1: Scores.",
        "Site | Depth | Flow",
        "Alder | 1.4 | <u>22.5</u>",
        "Birch | **2.9** | 17.0",
        "Cedar | 0.8 | **40.2 ± 0.1**",
        "Note: dry season.",
    ]


@pytest.mark.parametrize("below", [True, False])
@pytest.mark.parametrize(
    "second", [RULED, RULED.replace("Site", "Site of the survey")], ids=["one width", "two widths"]
)
def test_a_subcaption_heads_its_own_part(tmp_path, below, second):
    parts = [("(a) Spring", RULED), ("(b) Autumn", second.replace("Alder", "Aspen"))]
    if below:
        body = r"\\[2pt]".join(rf"{tabular}\\[8pt]{title}" for title, tabular in parts)
    else:
        body = r"\\[2pt]".join(rf"{title}\\[8pt]{tabular}" for title, tabular in parts)
    (table,) = tables_of(typeset(tmp_path, captioned(body)))
    assert [table.rows[at][0] for at in (0, 2, 5, 7)] == ["(a) Spring", "Alder", "(b) Autumn", "Aspen"]
    assert table.header_rows == [1, 6]


def test_tables_that_touch_side_by_side_part_between_their_captions(tmp_path):
    left = r"\begin{tabular*}{3.6in}{@{\extracolsep{\fill}}lcc}" + RULED.partition("{lcc}")[2].replace(
        "ular}", "ular*}"
    )
    right = r"\begin{tabular*}{1.6in}{lc} \toprule Year & Rain \\ \midrule First & 3.5 \\ Next & 4.5 \\ Last & 5.5 \\"
    right += r"\bottomrule \end{tabular*}"
    pair = rf"\parbox{{3.6in}}{{\caption{{Sites.}}{left}}}\parbox{{1.6in}}{{\caption{{Years.}}{right}}}"
    first, second = tables_of(typeset(tmp_path, rf"\prose\begin{{table}}[h]{pair}\end{{table}}\prose"))
    assert (first.label, first.rows) == ("Table 1", grid(SITES))
    assert (second.label, second.rows) == ("Table 2", grid("Year | Rain\nFirst | 3.5\nNext | 4.5\nLast | 5.5"))


def test_tables_with_no_caption_are_found_by_rules_shading_or_alignment(tmp_path):
    lattice = rf"\begin{{tabular}}{{|l|c|c|}} \hline {HEAD} {BODY} \end{{tabular}}".replace(r"\\", r"\\ \hline")
    shaded = rf"\begin{{tabular}}{{*3{{>{{\columncolor{{lightgray}}}}l}}}} {HEAD} {BODY} \end{{tabular}}"
    bare = rf"\begin{{tabular}}{{lrr}} {HEAD} {BODY} \end{{tabular}}"
    body = "".join(rf"\prose\begin{{center}}{one}\end{{center}}" for one in (RULED, lattice, shaded, bare))
    elements = typeset(tmp_path, body + r"\prose")
    assert [(table.label, table.rows) for table in tables_of(elements)] == [(None, grid(SITES))] * 4
    assert sum("Alder" in element.text for element in elements) == 4


def centred(*tabulars, between=""):
    return between.join(rf"\begin{{center}}{one}\end{{center}}" for one in tabulars)


@pytest.mark.parametrize(
    "tabular",
    [
        RULED.replace("{lcc}", "{l|c|c}"),
        RULED.replace(r"\toprule", ""),
        RULED.replace(r"\toprule", "").replace(r"\bottomrule", ""),
        rf"\begin{{tabular}}{{lcc}} \cline{{2-3}} {HEAD} \cline{{2-3}} {BODY} \cline{{2-3}} \end{{tabular}}",
    ],
    ids=["vertical rules in pieces", "no rule at the top", "one rule", "rules over some columns"],
)
def test_a_table_with_no_caption_is_whole_however_it_is_ruled(tmp_path, tabular):
    tables = tables_of(typeset(tmp_path, rf"\prose{centred(tabular)}\prose"))
    assert [table.rows for table in tables] == [grid(SITES)]


@pytest.mark.parametrize("between", [r"\vspace{1cm}", "A short sentence.", r"\prose"])
def test_tables_of_one_width_with_no_captions_stay_apart(tmp_path, between):
    tables = tables_of(typeset(tmp_path, rf"\prose{centred(RULED, RULED, between=between)}\prose"))
    assert [table.rows for table in tables] == [grid(SITES)] * 2


def test_tables_at_one_height_in_two_columns_stay_apart(tmp_path):
    bare = rf"\begin{{tabular}}{{lrr}} {HEAD} {BODY * 3} \end{{tabular}}"
    column = rf"\prose{centred(bare)}\prose"
    tables = tables_of(typeset(tmp_path, rf"\twocolumn{column}\newpage{column}"))
    assert [table.rows for table in tables] == [grid(SITES) + grid(SITES)[1:] * 2] * 2


def test_contents_listings_boxes_and_matrices_are_not_tables(tmp_path):
    entries = "".join(rf"\noindent {n}\quad {name}\hfill {n + 2}\par " for n, name in enumerate(["Aims", "Data"] * 3))
    steps = r"\\".join(rf"{n}: & count on from here" for n in range(1, 5))
    listing = rf"\begin{{tabular}}{{rl}} \hline {steps} \\ \hline \end{{tabular}}"
    matrix = (
        r"\[ A = \left(\begin{array}{rrr} 1.5 & 2.5 & 3.5 \\ 4.5 & 5.5 & 6.5 \\ 7.5 & 8.5 & 9.5 \end{array}\right) \]"
    )
    box = r"\noindent\fbox{\parbox{5in}{\prose}}"
    assert tables_of(typeset(tmp_path, r"\prose ".join(["", entries, listing, matrix, box, ""]))) == []


def test_ruled_contents_a_ruled_abstract_and_stacked_fractions_are_not_tables(tmp_path):
    entries = "".join(rf"{letter} & Proof of the lemma & {page} \\" for page, letter in enumerate("ABCD", 13))
    contents = rf"\begin{{tabular}}{{llr}} \hline {entries} \hline \end{{tabular}}"
    abstract = r"""\begin{tabular}{p{1.2in}p{4in}} \hline Article info & Abstract \\ \hline
    Received in May & \footnotesize\sentence\sentence\sentence\sentence\sentence\sentence\sentence \\
    Keywords: rain & \footnotesize All rights reserved. \\ \hline \end{tabular}"""
    step = r"= \exp\{-\dfrac{\sum_a \exp\{t_1(a)\}+\exp\{t_3(a)\}}{\exp\{t_1(a_2)\}\quad\exp\{t_2\}}\} \\[1ex]"
    steps = rf"\[\begin{{array}}{{l}} {step * 4} \end{{array}}\]".replace(r"\dfrac", r"\displaystyle\frac")
    assert tables_of(typeset(tmp_path, r"\prose ".join(["", centred(contents), centred(abstract), steps, ""]))) == []


@pytest.mark.parametrize(
    ("count", "later_head"),
    [
        (70, rf"\toprule \multicolumn3l{{Continued}} \\ \midrule {HEAD} \midrule"),
        (70, rf"\across3{{Table \thetable{{}} -- continued from previous page}} \\ \toprule {HEAD} \midrule"),
        (70, rf"\toprule {HEAD} \midrule"),
        (120, ""),
        (44, ""),
    ],
    ids=[
        "with a row that says so",
        "with a line that says so",
        "with its headings",
        "with nothing, for two pages",
        "for a few rows",
    ],
)
def test_a_table_runs_on_over_pages_with_its_label_and_headings(tmp_path, count, later_head):
    rows = [[f"Weir {n}", f"{n}.5", f"{n + 100}.25"] for n in range(count)]
    cells = " ".join(" & ".join(row) + r" \\" for row in rows)
    head = rf"\caption{{Weirs.}} \\ \toprule {HEAD} \midrule \endfirsthead {later_head} \endhead"
    elements = typeset(
        tmp_path, rf"\prose\begin{{longtable}}{{lrr}} {head} {cells} \bottomrule \end{{longtable}}\prose"
    )
    parts = tables_of(elements)
    assert len(parts) > 1 and [part.page for part in parts] == list(range(2, 2 + len(parts)))
    assert all((part.label, part.rows[0]) == ("Table 1", ["Site", "Depth", "Flow"]) for part in parts)
    assert [row for part in parts for row in part.rows[1:]] == rows
    assert not any("Weir" in element.text for element in elements if element.kind != "table")


def test_a_new_table_at_the_top_of_a_page_does_not_continue_the_last(tmp_path):
    other = RULED.replace("Site & Depth & Flow", "Tree & Height & Girth")
    foot = rf"\prose\vfill\begin{{center}}\captionof{{table}}{{Sites.}}{RULED}\end{{center}}\pagebreak"
    tables = tables_of(typeset(tmp_path, rf"{foot}\begin{{center}}{other}\end{{center}}\prose"))
    assert [(table.label, table.rows[0][0]) for table in tables] == [("Table 1", "Site"), (None, "Tree")]


@pytest.mark.parametrize("degrees", [90, -90])
@pytest.mark.parametrize("caption_is_sideways", [True, False])
def test_a_sideways_table_is_read_on_a_page_of_upright_text(tmp_path, degrees, caption_is_sideways):
    caption = r"\captionof{table}{Depth and flow at three sites.}"
    inner, outer = (caption, "") if caption_is_sideways else ("", caption)
    turned = rf"\rotatebox{{{degrees}}}{{\parbox{{3in}}{{\centering{inner}{RULED}}}}}"
    elements = typeset(tmp_path, rf"\prose{centred(outer + turned)}\prose")
    (table,) = tables_of(elements)
    assert (table.label, table.rows, table.doubt) == ("Table 1", grid(SITES), None)
    assert table.bbox[3] - table.bbox[1] > table.bbox[2] - table.bbox[0]
    assert [element.text[:16] for element in elements if element.page == 2 and element is not table] == [
        "The running text"
    ] * 2


def test_a_table_that_looks_misread_says_so(tmp_path):
    unheaded = RULED.replace("Flow", "")
    picture = r"\textcolor{gray}{\rule{3in}{1in}}"
    first, second = tables_of(typeset(tmp_path, captioned(unheaded) + captioned(picture)))
    assert first.doubt == "a column of values has no heading" and first.doubt in first.text.split("\n")[1]
    assert (second.rows, second.doubt) == (None, "no text was found in the table")


def test_labels_that_cannot_share_out_their_rows_give_a_doubt(tmp_path):
    rows = [rf"& {name} & {at}.5 \\" for at, name in enumerate("ABCDEFGH")]
    rows[0], rows[3] = r"\lowered{.5}{Maze}" + rows[0], "Large" + rows[3]
    tabular = rf"\begin{{tabular}}{{llc}} \toprule Task & Run & Score \\ \midrule {''.join(rows)} \bottomrule"
    (table,) = tables_of(typeset(tmp_path, captioned(tabular + r"\end{tabular}")))
    assert table.doubt == "it is unclear which rows a label belongs to"


@pytest.mark.parametrize("tick", [r"\pdfliteral{0 3 m 2 0 l 7 7 l S}\phantom{X}", r"\textcolor{red}{\rule{7pt}{7pt}}"])
def test_cells_that_are_drawn_give_a_doubt(tmp_path, tick):
    tabular = RULED.replace("1.4", tick).replace("0.8", tick)
    (table,) = tables_of(typeset(tmp_path, captioned(tabular)))
    assert table.doubt == "some of its cells hold pictures"


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("0.21∗ 0.41∗", "a cell holds several values"),
        ("76.4 (±3.8) 20.4", "a cell holds several values"),
        ("596 ± 2 632 ± 2", "a cell holds several values"),
        (r"$O(\surd\frac{d}{n})$", "a formula in it is in pieces"),
        (r"$\tilde{O}(\frac{d}{n}$", "a formula in it is in pieces"),
        ("76.4 (3.8)", None),
        ("0.5 / 0.7", None),
        (r"$\surd$", None),
        (r"$\alpha\in[0,1)$", None),
    ],
)
def test_a_cell_shows_that_it_was_misread(cell, reason):
    assert doubt(Grid([[Entry("Name"), Entry("Value")], [Entry("Old"), Entry(cell)]], depth=1)) == reason


def test_one_heading_spans_the_columns_between_two_vertical_rules_and_cannot_tell_them_apart(tmp_path):
    tabular = r"""\begin{tabular}{l|cccc|cc} & \multicolumn4{c|}{S} & \across2{L} \\ \hline
    Old & 1.5 & 2.5 & 3.5 & 4.5 & 5.5 & 6.5 \\ New & 1.2 & 2.2 & 3.2 & 4.2 & 5.2 & 6.2 \end{tabular}"""
    (table,) = tables_of(typeset(tmp_path, captioned(tabular)))
    assert (table.rows[0], table.doubt) == (["", *"SSSSLL"], "two columns of values have the same heading")


def ruled(columns, head, *rows):
    body = " ".join(row if row.endswith("rule") else rf"{row} \\" for row in rows)
    head = rf"{head} \\ \midrule" if head else ""
    return rf"\begin{{tabular}}{{{columns}}} \toprule {head} {body} \bottomrule \end{{tabular}}"


LONG = "The keeper of the lock had opened both gates before the barge came in"
WITH_NO_DOUBT = {
    "columns of words that stand close": (
        r"\setlength{\tabcolsep}{2.5pt}"
        + ruled(
            "llc", "Net & Direction & F1", "KimCNN & words & 4.5", "XmlCNN & letters & 7.5", "XmlCNN & words & 5.8"
        ),
        "Net | Direction | F1\nKimCNN | words | 4.5\nXmlCNN | letters | 7.5\nXmlCNN | words | 5.8",
    ),
    "a wrapped cell under a full one": (
        ruled(
            "llc",
            "Kind & Aim & Count",
            "Reading & Learning what the code does as a whole & 105",
            r"Logic & \lines{Finding the cause of\\an unexpected output} & 541",
        ),
        """Kind | Aim | Count
        Reading | Learning what the code does as a whole | 105
        Logic | Finding the cause of an unexpected output | 541""",
    ),
    "full rows of words under a label": (
        ruled(
            "lll",
            "Task & Order & Data",
            r"\lowered{.5}{Intent} & Order A & Banking, Snips, Clinc, Travel, Music",
            "& Order B & Snips, Music, Banking, Travel, Clinc",
        ),
        """Task | Order | Data
        Intent | Order A | Banking, Snips, Clinc, Travel, Music
        Intent | Order B | Snips, Music, Banking, Travel, Clinc""",
    ),
    "examples with no headings": (
        ruled("ll", "", f"Input & {LONG}", "Gloss & A lock was open", r"\midrule", "Old & Gates", "New & Both gates"),
        f"Input | {LONG}\nGloss | A lock was open\nOld | Gates\nNew | Both gates",
    ),
    "records with no headings": (
        ruled("ll", "", "Case & Bank", "Sense & River", r"\midrule", "Case & Bat", "Sense & Animal"),
        "Case | Bank\nSense | River\nCase | Bat\nSense | Animal",
    ),
    "deviations in brackets under their values": (
        ruled("lcc", "Net & Dev & Test", "Old & 7.1 & 7.2", r"& ($\pm$2.5) & ($\pm$1.7)", "New & 6.8 & 7.0"),
        "Net | Dev | Test\nOld | 7.1 (±2.5) | 7.2 (±1.7)\nNew | 6.8 | 7.0",
    ),
    "a value at the middle of every group": (
        ruled(
            "lcc",
            "Run & Part & Whole",
            *["A & 1.5 &", "B & 2.5 & 8.5", "C & 3.5 &", r"\midrule", "D & 4.5 &", "E & 5.5 & 9.5", "F & 6.5 &"],
        ),
        """Run | Part | Whole
        A | 1.5 | 8.5\nB | 2.5 | 8.5\nC | 3.5 | 8.5\nD | 4.5 | 9.5\nE | 5.5 | 9.5\nF | 6.5 | 9.5""",
    ),
    "a value that is lowered in the last column": (
        ruled("lcc", "Run & Part & Whole", r"A & 1.5 & \lowered{1}{8.5}", "B & 2.5 &", "C & 3.5 &"),
        "Run | Part | Whole\nA | 1.5 | 8.5\nB | 2.5 | 8.5\nC | 3.5 | 8.5",
    ),
    "a title that is centred on a column of texts": (
        ruled(
            "ll",
            "Net & Description",
            r"\across2{Tuned}",
            r"Old & \lines{A small net that was tuned on a few tasks\\and on no others}",
        ),
        "Net | Description\nTuned | Tuned\nOld | A small net that was tuned on a few tasks and on no others",
    ),
    "a heading that is off the middle of its rule": (
        ruled(
            "lcccc",
            r"Net & \across2{Final value} & & \\ \cmidrule{2-5} & Alder & Birch & Cedar & Larch",
            *["Old & 1.5 & 2.5 & 3.5 & 4.5", "New & 5.5 & 6.5 & 7.5 & 8.5"],
        ),
        """Net | Final value | Final value | Final value | Final value
        Net | Alder | Birch | Cedar | Larch\nOld | 1.5 | 2.5 | 3.5 | 4.5\nNew | 5.5 | 6.5 | 7.5 | 8.5""",
    ),
    "a unit under the headings of its columns": (
        ruled(
            "lccc",
            r"& Alder & Birch & Cedar \\ \cmidrule{2-4} Net & \across3{Error}",
            *["Old & 1.5 & 2.5 & 3.5", "New & 5.5 & 6.5 & 7.5"],
        ),
        "| Alder | Birch | Cedar\nNet | Error | Error | Error\nOld | 1.5 | 2.5 | 3.5\nNew | 5.5 | 6.5 | 7.5",
    ),
    "headings of groups that are set flush left": (
        ruled(
            "lllll",
            r"& \multicolumn{2}{l}{One} & \multicolumn{2}{l}{Two} \\ \cmidrule{2-5} & Dev & Test & Dev & Test",
            r"Old & 38.4 $\pm$ 25.3 & 63.5 $\pm$ 15.6 & 43.9 $\pm$ 21.3 & 71.9 $\pm$ 13.1",
        ),
        """| One | One | Two | Two\n| Dev | Test | Dev | Test
        Old | 38.4 ± 25.3 | 63.5 ± 15.6 | 43.9 ± 21.3 | 71.9 ± 13.1""",
    ),
    "a first row of words under headings with no rule": (
        ruled("lll", "", "Layer & Input & Output", "Linear & Wide & Narrow", "Tanh & N/A & N/A"),
        "Layer | Input | Output\nLinear | Wide | Narrow\nTanh | N/A | N/A",
    ),
    "labels above the middles of groups whose names start anew": (
        ruled(
            "llc",
            "Net & Size & Score",
            *["& 10 & 1.5", "Old & 20 & 2.5", "& 30 & 3.5", "& 40 & 4.5"],
            *["& 10 & 5.5", "New & 20 & 6.5", "& 30 & 7.5", "& 40 & 8.5"],
        ),
        """Net | Size | Score\nOld | 10 | 1.5\nOld | 20 | 2.5\nOld | 30 | 3.5\nOld | 40 | 4.5
        New | 10 | 5.5\nNew | 20 | 6.5\nNew | 30 | 7.5\nNew | 40 | 8.5""",
    ),
    "labels above the middles of groups that a short rule parts": (
        ruled(
            "llc",
            "Net & Size & Score",
            *["& 10 & 1.5", "Old & 20 & 2.5", "& 30 & 3.5", "& 40 & 4.5"],
            *[r"\cline{2-3} & 50 & 5.5", "New & 60 & 6.5", "& 70 & 7.5", "& 80 & 8.5"],
        ),
        """Net | Size | Score\nOld | 10 | 1.5\nOld | 20 | 2.5\nOld | 30 | 3.5\nOld | 40 | 4.5
        New | 50 | 5.5\nNew | 60 | 6.5\nNew | 70 | 7.5\nNew | 80 | 8.5""",
    ),
    "a heading of several words over headings in lower case": (
        ruled(
            "ccccc",
            r"Net & \across2{Exp. max. Rainfall} & \across2{Chance} \\ & wet & dry & wet & dry",
            *["Old & 0.61330 & 0.8102 & 0.3 & 0.4", "New & 0.43070 & 0.5220 & 0.7 & 0.8"],
        ),
        """Net | Exp. max. Rainfall | Exp. max. Rainfall | Chance | Chance\nNet | wet | dry | wet | dry
        Old | 0.61330 | 0.8102 | 0.3 | 0.4\nNew | 0.43070 | 0.5220 | 0.7 | 0.8""",
    ),
    "headings that stand exactly a space apart": (
        r"\setlength{\tabcolsep}{1.665pt}"
        + ruled("lccc", "& Relevance & Diversity & Fluency", "Old & 5.3 & 3.7 & 7.0", "New & 7.8 & 5.8 & 7.5"),
        "| Relevance | Diversity | Fluency\nOld | 5.3 | 3.7 | 7.0\nNew | 7.8 | 5.8 | 7.5",
    ),
    "a row of sentences above the first rule": (
        r"""\begin{tabular}{lp{4.4in}} Who let the barge in? & """
        + rf"""{LONG}. \\ \midrule Was the barge on time? & It was late. \\ \midrule
        Did the gates hold? & They did. \\ \bottomrule \end{{tabular}}""",
        f"""Who let the barge in? | {LONG}.
        Was the barge on time? | It was late.\nDid the gates hold? | They did.""",
    ),
    "rows of words whose names have no heading": (
        ruled("lll", "& Morning & Evening", "North & Strong & Weak", "South & Calm & Strong", "East & Weak & Calm"),
        "| Morning | Evening\nNorth | Strong | Weak\nSouth | Calm | Strong\nEast | Weak | Calm",
    ),
    "headings with a short rule each, over rows with full rules": (
        ruled(
            "lll",
            "",
            r"Word & Parts & Origin \\ \cmidrule(lr){1-1} \cmidrule(lr){2-2} \cmidrule(lr){3-3} Tugboat & Two & Dutch",
            *[r"\midrule", "Barge & One & French", r"\midrule", "Lock & One & Norse"],
        ),
        "Word | Parts | Origin\nTugboat | Two | Dutch\nBarge | One | French\nLock | One | Norse",
    ),
    "rows of words under headings of one line and of two": (
        ruled("lll", r"Data & Kind & \lines{Run\\Time}", "Rain & Free & 0:09:00", "Wind & Bound & 0:11:21"),
        "Data | Kind | Run Time\nRain | Free | 0:09:00\nWind | Bound | 0:11:21",
    ),
    "values that share their middle with a wider one": (
        ruled(
            "lccc",
            "Setting & A & B & C",
            *["Epochs & 5 & 5 & 2", "Batch & 128 & 64 & 32", "Length & 128 & 128 & 512", r"Rate & \across3{0.01}"],
            r"Schedule & \across3{Linear (with 50 warm steps)}",
        ),
        """Setting | A | B | C\nEpochs | 5 | 5 | 2\nBatch | 128 | 64 | 32\nLength | 128 | 128 | 512
        Rate | 0.01 | 0.01 | 0.01\nSchedule"""
        + " | Linear (with 50 warm steps)" * 3,
    ),
    "one heading over two short rules": (
        ruled(
            "lcc",
            r"Net & \across2{Greatest relative changes} \\ \cmidrule(lr){2-2} \cmidrule(lr){3-3} & Dev & Test",
            *["Old & 0.715 to 0.815 & 0.780 to 0.873", "New & 0.700 to 0.888 & 0.798 to 0.899"],
        ),
        """Net | Greatest relative changes | Greatest relative changes\nNet | Dev | Test
        Old | 0.715 to 0.815 | 0.780 to 0.873\nNew | 0.700 to 0.888 | 0.798 to 0.899""",
    ),
    "close headings of several lines": (
        r"\setlength{\tabcolsep}{1.5pt}"
        + ruled(
            "lccc",
            r"Net & \lines{Interactive\\Encoder} & \lines{Local\\Latent} & Rate",
            *["Old & 1.5 & 2.5 & 3.5", "New & 5.5 & 6.5 & 7.5"],
        ),
        "Net | Interactive Encoder | Local Latent | Rate\nOld | 1.5 | 2.5 | 3.5\nNew | 5.5 | 6.5 | 7.5",
    ),
    "short headings over headings in lower case that recur": (
        ruled(
            "lcccc",
            r"Net & \across2{Area} & \across2{Rank} \\ & mean score & gap & mean score & top",
            *["Old & 79.21 to 85.21 & 14.7 & 1.50 to 1.58 & 1.5", "New & 78.09 to 82.57 & 18.2 & 2.75 to 3.17 & 2.5"],
        ),
        """Net | Area | Area | Rank | Rank\nNet | mean score | gap | mean score | top
        Old | 79.21 to 85.21 | 14.7 | 1.50 to 1.58 | 1.5\nNew | 78.09 to 82.57 | 18.2 | 2.75 to 3.17 | 2.5""",
    ),
    "padded pairs of values": (
        ruled("lcc", "Net & Dev & Test", r"Old & 1.5 /\quad 2.5 & 3.5", r"New & 5.5 /\quad 6.5 & 7.5"),
        "Net | Dev | Test\nOld | 1.5 / 2.5 | 3.5\nNew | 5.5 / 6.5 | 7.5",
    ),
    "close values with units": (
        r"\setlength{\tabcolsep}{1.5pt}"
        + ruled("lrr", "Net & Gap & Time", r"Old & 1.5\% & 12.6m", r"New & 5.5\% & 16.5s"),
        "Net | Gap | Time\nOld | 1.5% | 12.6m\nNew | 5.5% | 16.5s",
    ),
    "values that are mostly shared by two columns": (
        ruled(
            "lcccc",
            "Setting & Alderwood & Birch & Cedar & Larchwood",
            r"Epochs & 50 & 25 & \across2{100}",
            *[rf"{name} & \across2{{12}} & \across2{{8}}" for name in ("Layers", "Heads", "Batch")],
        ),
        """Setting | Alderwood | Birch | Cedar | Larchwood\nEpochs | 50 | 25 | 100 | 100
        Layers | 12 | 12 | 8 | 8\nHeads | 12 | 12 | 8 | 8\nBatch | 12 | 12 | 8 | 8""",
    ),
    "two rows that share most of their cells": (
        ruled(
            "llcc",
            "Task & Split & Size & Classes",
            *["Bias & Short & 645 & 2", "Tone & Long & 360 & 3", r"\midrule"],
            *[r"\lowered{.5}{Vote} & Random & \lowered{.5}{155} & \lowered{.5}{4}", "& Timed & &"],
        ),
        """Task | Split | Size | Classes\nBias | Short | 645 | 2\nTone | Long | 360 | 3
        Vote | Random | 155 | 4\nVote | Timed | 155 | 4""",
    ),
    "rows of words between rules": (
        ruled(
            "llll",
            "Code & Name & Script & Size",
            *["gu & Gujarati & Gujarati & 7.5K", "ru & Russian & Cyrillic & 1.4M", r"\midrule"],
            *["cs & Czech & Latin & 11M", "pl & Polish & Latin & 12M", r"\midrule", "de & German & Latin & 4.4M"],
        ),
        """Code | Name | Script | Size\ngu | Gujarati | Gujarati | 7.5K\nru | Russian | Cyrillic | 1.4M
        cs | Czech | Latin | 11M\npl | Polish | Latin | 12M\nde | German | Latin | 4.4M""",
    ),
}


@pytest.fixture(scope="module")
def undoubted(tmp_path_factory):
    body = "\n".join(captioned(tabular) for tabular, _ in WITH_NO_DOUBT.values())
    return dict(zip(WITH_NO_DOUBT, tables_of(typeset(tmp_path_factory.mktemp("undoubted"), body)), strict=True))


@pytest.mark.parametrize("kind", WITH_NO_DOUBT)
def test_a_layout_that_invites_a_misreading_is_read_rightly(undoubted, kind):
    assert (undoubted[kind].rows, undoubted[kind].doubt) == (grid(WITH_NO_DOUBT[kind][1]), None)


@pytest.mark.parametrize(
    "kind",
    [
        "rows of words whose names have no heading",
        "rows of words under headings of one line and of two",
        "headings with a short rule each, over rows with full rules",
    ],
)
def test_a_first_row_of_words_is_not_a_row_of_headings(undoubted, kind):
    assert undoubted[kind].header_rows == [0]


def test_an_underscore_that_is_drawn_is_read_in_cells_and_in_prose(tmp_path):
    sentence = r"We set max\_new\_tokens and \textbf{top\_p} with $n\_h=2$ in \underline{a} row."
    table = ruled("lc", "Feature & Weight", r"capital\_gain & 5.31", r"\footnotesize grade\_12 & 4.62")
    elements = typeset(tmp_path, sentence + captioned(table))
    assert [row[0] for row in tables_of(elements)[0].rows] == ["Feature", "capital_gain", "grade_12"]
    assert any(r"max_new_tokens and top_p with $n\_h=2$ in a row." in element.text for element in elements)


def test_a_heading_with_a_very_wide_gap_gives_a_doubt(tmp_path):
    head = r"Net & Ring \hspace{4em} Star & Tree"
    rows = [f"{name} & Slower than any other net & Fast" for name in ("Old", "New", "Best")]
    (table,) = tables_of(typeset(tmp_path, captioned(ruled("lcc", head, *rows))))
    assert table.doubt == "two of its columns may have run together"


def test_blanks_under_only_one_name_give_a_doubt(tmp_path):
    rows = ["Tau & Time constant & 1.5", "Theta & Threshold & 2.5", "& Hidden size & 4.5", "Eta & Rate & 0.5"]
    (table,) = tables_of(typeset(tmp_path, captioned(ruled("llc", "Symbol & Meaning & Value", *rows))))
    assert table.doubt == "it is unclear which rows a label belongs to"


def test_a_cell_that_is_drawn_with_a_row_that_it_did_not_get_gives_a_doubt(tmp_path):
    rows = [r"Old & \lowered{2}{Tuned} & 1.5", "Base & & 2.5", r"\midrule", "New & & 3.5", "Best & Raw & 4.5"]
    (table,) = tables_of(typeset(tmp_path, captioned(ruled("llc", "Net & Kind & Score", *rows))))
    assert table.doubt == "it is unclear which row or column some of its text belongs to"


def test_words_in_columns_are_a_table_with_no_rules_or_only_vertical_ones(tmp_path):
    words = "oak | ash | elm\nbeech | birch | cedar\nfir | larch | lime\nmaple | pine | yew"
    body = r" \\ ".join(map(" & ".join, grid(words)))
    tabulars = [rf"\begin{{tabular}}{{{columns}}} {body} \end{{tabular}}" for columns in ("l|l|l", "lll")]
    tables = tables_of(typeset(tmp_path, r"\prose" + centred(*tabulars, between=r"\prose") + r"\prose"))
    assert [table.rows for table in tables] == [grid(words)] * 2


def test_bold_titles_between_rules_do_not_part_a_table_with_no_caption(tmp_path):
    first, second = (rf"\across2{{\bfseries {title}}}" for title in ("Research Agent", "Search Tool"))
    rows = ["Heat & 0.6", "Tokens & 200", r"\midrule", second, r"\midrule", "Depth of the search & 10", "Hits & 50"]
    tabular = r"\renewcommand{\arraystretch}{1.4}" + ruled("lc", first, *rows)
    (table,) = tables_of(typeset(tmp_path, rf"\prose{centred(tabular)}\prose"))
    assert [row[0] for row in table.rows[2:5]] == ["Tokens", "Search Tool", "Depth of the search"]


def test_lines_that_only_their_length_joins_give_a_doubt(tmp_path):
    rows = ["Stance & Clear & Yes", "Claim & Any free text that the reader may write & No", "& Span level &"]
    (table,) = tables_of(
        typeset(tmp_path, captioned(ruled("lll", "Layer & Labels & Used", *rows, "Role & Group & No")))
    )
    assert table.doubt == "it is unclear whether some of its lines are one row or several"


def test_lines_of_a_heading_as_long_as_a_sentence_give_a_doubt(tmp_path):
    head = r"Type & A short remark \\ Source & Do the gates open inwards? \\ Target & Are the gates all closed?"
    (table,) = tables_of(typeset(tmp_path, captioned(ruled("ll", head, "Old & Wrong", "New & Right"))))
    assert table.doubt == "it is unclear whether some of its lines are one row or several"


def test_a_heading_that_several_columns_of_values_are_left_with_gives_a_doubt(tmp_path):
    head = "Net & Old A & New & Old B & New & Old C & New"
    rows = [f"{name} & 1.5 & 2.5 & 3.5 & 4.5 & 5.5 & 6.5" for name in ("Small", "Large")]
    (table,) = tables_of(typeset(tmp_path, captioned(ruled("lcccccc", head, *rows))))
    assert table.doubt == "two columns of values have the same heading"


def test_a_heading_that_tables_repeat_at_the_tops_of_pages_is_no_running_header(tmp_path):
    head = r"& \across2{Rivers} \\ Net & Dev & Test"
    pages = (ruled("lcc", head, f"Old & 1.{page} & 2.5", "New & 3.5 & 4.5") for page in range(3))
    rules = (tabular.replace("Net", "Net" + "work" * at) for at, tabular in enumerate(pages))
    body = "".join(rf"\vspace*{{-0.7in}}{centred(tabular)}\prose\prose\clearpage" for tabular in rules)
    assert [table.rows[0][1:] for table in tables_of(typeset(tmp_path, body))] == [["Rivers", "Rivers"]] * 3
