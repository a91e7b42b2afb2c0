"""The LaTeX of single characters, and what part each plays in a formula."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

INLINE_MATH = re.compile(r"(?<![\\$])\$(?=[^\s$])((?:\\.|[^$\\\n])+?)(?<!\s)\$(?![\d$])")
"""Mathematics in a parsed text. As in Pandoc, the spaces and digits around a dollar sign tell it from a price."""


def _commands(table: str) -> dict[str, str]:
    return {entry[0]: "\\" + entry[1:] for entry in table.split()}


GREEK = _commands(
    "αalpha βbeta γgamma δdelta ϵepsilon εvarepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa λlambda μmu µmu νnu ξxi "
    "πpi ϖvarpi ρrho ϱvarrho σsigma ςvarsigma τtau υupsilon ϕphi φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta "
    "ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ϒUpsilon ΦPhi ΨPsi \u03a9Omega \u2126Omega ℓell 𝓁ell ℏhbar ∂partial ∇nabla "
    "ℵaleph ℘wp"
)
RELATIONS = {"=": "=", "<": "<", ">": ">", "≔": ":=", "≕": "=:"} | _commands(
    "≤le ⩽le ≦le ≥ge ⩾ge ≧ge ≠ne ≈approx ∼sim ≃simeq ≅cong ≡equiv ≍asymp ∝propto ≪ll ≫gg ≺prec ≻succ ⪯preceq ⪰succeq "
    "≼preceq ≽succeq ≲lesssim ≳gtrsim ≜triangleq ≐doteq ∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq "
    "≢not\\equiv ≁nsim ⊄not\\subset "
    "⊊subsetneq ⊑sqsubseteq ⊒sqsupseteq ⊢vdash ⊣dashv ⊨models →to ⟶to ←gets ⟵gets ↔leftrightarrow ⇒Rightarrow "
    "⟹Rightarrow ⇐Leftarrow ⟸Leftarrow ⇔Leftrightarrow ⟺iff ↦mapsto ⟼mapsto ↪hookrightarrow ⇝rightsquigarrow "
    "⊩Vdash"
)
BINARY = {"+": "+", "−": "-", "/": "/", "⁄": "/", "∕": "/", "∗": "*", "*": "*"} | _commands(
    "±pm ∓mp ×times ÷div ·cdot ⋅cdot ∙cdot ◦circ ∘circ •bullet ⋆star ⋄diamond ⊕oplus ⊖ominus ⊗otimes ⊘oslash ⊙odot "
    "∪cup ∩cap ⊔sqcup ⊓sqcap ⊎uplus ∧land ∨lor \\setminus ∖setminus"
)
BIG_OPERATORS = {"⨉": "\\mathop{\\times}"} | _commands(
    "∑sum ∏prod ∐coprod ∫int ∬iint ∭iiint ∮oint ⋃bigcup ⋂bigcap ⨆bigsqcup ⨄biguplus ⋀bigwedge ⋁bigvee ⨀bigodot "
    "⨁bigoplus ⨂bigotimes"
)
OPENING = {"⟦": "[\\![", "(": "(", "[": "["} | _commands("{{ ⟨langle \u2329langle 〈langle ⌊lfloor ⌈lceil")
CLOSING = {"⟧": "]\\!]", ")": ")", "]": "]"} | _commands("}} ⟩rangle \u232arangle 〉rangle ⌋rfloor ⌉rceil")
BARS = {"|": "|", "∣": "|", "‖": "\\|", "∥": "\\|"}
_OTHERS = {"′": "'", "″": "''", "’": "'", "–": "-", "‐": "-", "∶": ":", "~": "\\sim", "°": "^\\circ"} | _commands(
    "∞infty ∀forall ∃exists ¬neg ∅emptyset ⊤top ⊺top ⊥perp ⟂perp †dagger ‡ddagger …dots ⋯cdots ⋮vdots ⋱ddots √surd "
    "↑uparrow ↓downarrow ↗nearrow ↘searrow △triangle ▽triangledown ▷triangleright ◁triangleleft □square ■blacksquare "
    "◯bigcirc ∠angle ∴therefore ∵because ♯sharp ✓checkmark ıimath ȷjmath %% ## && __ $$ ^wedge"
)
SYMBOLS = GREEK | RELATIONS | BINARY | BIG_OPERATORS | OPENING | CLOSING | BARS | _OTHERS

ACCENTS = {
    character: (command, combining)
    for command, combining, characters in (
        ("hat", "\u0302", "ˆ^"),
        ("tilde", "\u0303", "˜"),
        ("bar", "\u0304", "¯ˉ‾\u0305"),
        ("dot", "\u0307", "˙"),
        ("ddot", "\u0308", "¨"),
        ("check", "\u030c", "ˇ"),
        ("breve", "\u0306", "˘"),
        ("acute", "\u0301", "´"),
        ("vec", "\u20d7", "\u20d1"),
    )
    for character in characters + combining
}
WITH_LIMITS = {"min", "max", "lim", "sup", "inf", "liminf", "limsup", "det", "gcd", "Pr"}
FUNCTIONS = WITH_LIMITS | set(
    "arg log ln lg exp sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan dim ker deg".split()  # noqa: SIM905
)
_ALPHABETS = {
    "DOUBLE-STRUCK": "mathbb",
    "SCRIPT": "mathcal",
    "FRAKTUR": "mathfrak",
    "BLACK-LETTER": "mathfrak",
    "BOLD": "mathbf",
    "": "",
}
_STYLED = re.compile("[\U0001d400-\U0001d7ffℂℋℌℍℎℐℑℒℕℙℚℛℜℝℤℨℬℭℯℰℱℳℴ]")
_VARIANTS = {"EPSILON SYMBOL": "ϵ", "THETA SYMBOL": "ϑ", "PHI SYMBOL": "ϕ", "RHO SYMBOL": "ϱ", "PI SYMBOL": "ϖ"}
_ONE_SYMBOL = re.compile(r"[a-zA-Z\d*+-]|\\(?!dots|cdots|m[ai]|ne|notin|log|exp|inf$|sup$)[a-zA-Z]+")
_ENDS_IN_NAME = re.compile(r"(\\[a-zA-Z]+|[_^]\w)$")


@cache
def unstyled(character: str) -> tuple[str, str] | None:
    """The letter and the alphabet's command of one of Unicode's mathematical letters, such as 𝐱 or ℝ."""
    if character in GREEK or not _STYLED.fullmatch(character):
        return None
    name = unicodedata.name(character, "")
    variant = next((letter for ending, letter in _VARIANTS.items() if name.endswith(ending)), None)
    alphabet = next(command for style, command in _ALPHABETS.items() if style in name)
    return variant or unicodedata.normalize("NFKC", character), alphabet


def joined(parts: list[str]) -> str:
    """With a space only where a command or a script would run into the next letter."""
    parts = [part for part in parts if part]
    spaced = parts[:1]
    for before, part in pairwise(parts):
        name = part[0].isalnum() and len(before) > 1 and _ENDS_IN_NAME.search(before, len(before) - 24)
        spaced.append(" " + part if name and (part[0].isalpha() or name[0][0] != "\\") else part)
    return "".join(spaced)


def argument(latex: str) -> str:
    """As a script: in braces, unless it is one symbol."""
    return latex if _ONE_SYMBOL.fullmatch(latex) else f"{{{latex}}}"
