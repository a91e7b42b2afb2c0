"""What a font's name tells: its weight, its mathematical alphabet, and what its unmapped glyphs are."""

import re
from dataclasses import dataclass
from functools import cache
from string import ascii_letters, ascii_uppercase

_MATH = re.compile(
    r"CM(MI|SY|EX|BSY)|MS[AB]M|Math|Symbol|StandardSym|[tp]xb?(mi|sy|ex)|NewTXB?MI|NewPXB?MI|EU[FSR][MB]|EUEX|rsfs|"
    r"MT2?(MI|SY|EX)|MT-?Extra|dsrom|dsss|bbold|^bbm|stmary|esint|^LASY|^Euclid|^(Sf-)?Kp--M-|^RMTMI",
    re.I,
)
_BOLD = re.compile(
    r"bold|medi|black|demi|heavy|CM(SS)?BX|CMB\d|CMMIB|CMBSY|SF(BX|BI|SX)|[a-z]T[BZ][IO]?$|[tp]xb(mi|sy)|[TP]XBMI|-Bd",
    re.I,
)
_ITALIC = re.compile(
    r"(?i:ital|obli|slant|CM(BX)?TI|CMSL|CMMI|SF[TB]I|MathB?MI|[tp]xb?mi(?!a)|MT2?MI|MathDesign.*-It)|-\w*It$|TB?I$"
)
# MuPDF keeps only the start of a long name.
_TEX_SYMBOL_FONTS = r"CMB?SY|LMMathSymbols|Kp--M-Sy-|MathDesign.*-Sy|Fourier-Math-Sym"
_TEX_EXTENSION_FONTS = r"CMEX|LMMathExtension|[tp]xb?ex\d*$|EUEX|Kp--M-Ex-|MathDesign.*-Ex|Fourier-Math-Ext"
_ALPHABETS = {
    "mathbb": re.compile(r"MSBM|[tp]xb?syb|Kp--M-Syb|dsrom|dsss|bbold|^bbm|MathBB|Blackboard", re.I),
    "mathcal": re.compile(rf"{_TEX_SYMBOL_FONTS}|[tp]xb?sys?\d*$|EUS[MB]|rsfs|Calligr|MathScript|Chancery|ChanL", re.I),
    "mathfrak": re.compile(r"EUF[MB]|Fraktur", re.I),
}


def _codes(first: int, characters: str) -> dict[int, str]:
    """The characters from this code on. A space skips a code."""
    return {code: character for code, character in enumerate(characters, first) if character != " "}


def _pairs(read: str, right: str) -> dict[int, str]:
    return dict(zip(map(ord, read), right, strict=True))


def _with_quartz_names(table: dict[int, str]) -> dict[int, str]:
    """A figure or paper that went through macOS has these symbols in place of the low codes."""
    names = _codes(2, "⇥⇤⌅⇧⌃⌥  ⌦↵   ✏⇣⌘✓◆   ⌫⇠⇡⇢ ⌧")
    return table | {ord(name): table[code] for code, name in names.items() if code in table}


# A glyph that the PDF maps to no character reads as its code in the font. These are the fonts' own encodings, less
# the codes that are also the right reading of one of their glyphs.
_TEX_LETTERS = _with_quartz_names(
    _codes(0, "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχ ωεϑϖϱςφ") | _pairs(":;=?@`~ǫ\uf6be", ".,/⋆∂ℓ\u20d7ϵȷ")
)
_TEX_SYMBOLS = _with_quartz_names(
    _codes(0, "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯◦•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻ →↑↓↔↗↘≃")
    | _codes(0x30, "′∞∈∋△▽\u0338↦∀∃¬∅ℜℑ⊤⊥ℵ")
    | _codes(0x5E, "∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|∥↕⇕\\≀√⨿∇∫⊔⊓⊑⊒§†‡")
    | {0x20DD: "◯"}
)
_TEX_EXTENSIONS = _with_quartz_names(
    _codes(0, "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\⎛⎞⎡⎤⎣⎦⎢⎥⎧⎫⎩⎭⎨⎬⎪|⎝⎠⎜⎟⟨⟩⨆⨆∮∮⨀⨀⨁⨁⨂⨂")
    | _codes(0x50, "∑∏∫⋃⋂⨄⋀⋁∑∏∫⋃⋂⨄⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√⎷⎷⎷‖↑↓⏞⏞⏟⏟")
    | {0x20D3: "|", 0x20E6: "‖", 0x231C: "⎷"}
    | dict.fromkeys(range(0xFE00, 0xFE10), " ")  # pdfTeX tells the sizes of a symbol apart by variation selectors
)
_NEW_TX_EXTENSIONS = _codes(0x80, "()[]⌊⌋⌈⌉{}⟨⟩|‖") | _codes(0x9A, "ˆˆˆ˜˜˜") | _codes(0xA9, "⎛⎞⎝⎠⎜⎟")
_NEW_TX_EXTENSIONS |= _codes(0xC3, "⨆⨆  ⨀⨀⨁⨁⨂⨂∑∏⨃⋃⋂⨄⋀⋁∑∏⨃⋃⋂⨄⋀⋁∐∐")
_TX_SYMBOLS = {code: right for code, right in _TEX_SYMBOLS.items() if code < 0x20 or chr(code).isalnum()}
_TX_SYMBOLS |= _codes(0x98, "∏∑∄∅∅\u0338") | _codes(0xA4, "˙¨") | {0xAE: "\u20d7", 0xC7: "⊤"}
# The fonts of mathabx name their glyphs as a text font would, so no letter of theirs is a letter.
_NO_LETTERS = {code: "\ufffd" for code in range(0x180) if chr(code).isalpha()}
_MATHABX_SYMBOLS = (
    _NO_LETTERS
    | _pairs('`´ˆ˜¨˝˚˘¯˛‚‹“”„«»–—‰ı!"012389:;?', "+−×÷·◦∗±∓⋄•⋆=≡∼≈≃≅≍≠≢≪≫°′″‴∞∝†‡√")
    | _pairs("@BDHJKPQRXY^_‘abdpqrstuvwxyz{}", "∀∂∃∅⊤⊥∈∋∉∩∪∧∨⊕⊖⊗⊙()[]{}⟦⟧⟨⟩\\/‖")
    | _pairs("ĂĄĎĚĹăąďěĺľÀÁÐÑÒÓØÝÞðñôù", "⊂⊃⊆⊇⊊<>≤≥⪯⪰≲≳←→↑↓↔−↦⇐⇒⇔=")
)
_MATHABX_EXTENSIONS = (
    _NO_LETTERS
    | _pairs("`´ˆ˜¨˝˚ˇ˘¯˙¸˛‚‹›“”„«»–—‰ıȷﬀfil", "((((⎛⎝⎜|))))⎞⎠⎟‖[[[[⎡⎣⎢]]]]]  ")
    | _codes(0x21, "{{{⎧⎩⎨⎪}}}}⎫⎭⎬⎪⟦⟦⟦⟦    ⟧⟧⟧⟧    ⟨⟨⟨⟨⟩⟩⟩⟩////\\\\\\\\⌈⌈⌈⌈⌉⌉⌉⌉⌊⌊⌊⌊⌋⌋⌋⌋ √√√√⎷ ⎷")
    | _pairs("␣’řÿśźşżŤďŞčŚąÀàÂâpxrĂqsĎhjkmno", "{⎪∑∑∏∏∫∫⋃⋃⋂⋂⨉⨉⨁⨁⨂⨂ˆˆ˜˜ˇ¯¯⏞⏞⏞⏟⏟⏟")
    | _pairs("ŽłŹľ\uf6be", "⋁⋁⋀⋀]")
)
_SYMBOL = (
    _codes(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _codes(0xA1, "ϒ′≤/∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪")
    | _codes(0xF1, "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭")
)
_DINGBATS = {code: chr(0x26E0 + code) for code in range(0x21, 0x7F)} | _codes(17, "✑✒✓✔✕✖✗✘") | _codes(0x6C, "●❍■❏")
_WINGDINGS = _codes(0x6C, "●❍■□") | _codes(0x75, "◆❖") | _codes(0x9F, "•") | _codes(0xA7, "▪□  ★")
_WINGDINGS |= _codes(0xD8, "➢") | _codes(0xDF, "←→↑↓") | _codes(0xE7, "←→↑↓") | _codes(0xFB, "✗✓☒☑")
_FONT_AWESOME = {0xF005: "★", 0xF00C: "✓", 0xF00D: "✗", 0xF057: "✗", 0xF058: "✓", 0xF05C: "✗", 0xF05D: "✓", 0xF14A: "☑"}
_PRIVATE = 0xF000
"""Word adds this to the codes of a symbol font."""


def _private(table: dict[int, str]) -> dict[int, str]:
    return {_PRIVATE + code: character for code, character in table.items()}


_PIECES = _codes(0xF8EB, "⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪⎮⎞⎟⎠⎤⎥⎦⎫⎬⎭")
"""Adobe's private codes for the pieces of tall brackets."""
_ENCODINGS: dict[str, dict[int, str]] = {
    _TEX_EXTENSION_FONTS: _TEX_EXTENSIONS | _PIECES,
    r"[tp]xb?exs": _TEX_EXTENSIONS | _PIECES | _NEW_TX_EXTENSIONS,
    r"[tp]xb?exa": _codes(16, "∏∏⟦⟧⟦⟧⟦⟧⟦⟧") | _codes(33, "∬∬∭∭"),
    r"[tp]xb?syc|Kp--M-Syc": _pairs(",./012<BC~\x7f", "≠≢≁≉⊄⊅∉≔≕⟦⟧"),
    r"STIXMathCalligraphy": _codes(0xE22D, ascii_uppercase),
    _TEX_SYMBOL_FONTS: _TEX_SYMBOLS,
    r"[tp]xb?sys?\d*$": _TX_SYMBOLS,
    r"CMMI|LMMathItalic": _TEX_LETTERS,
    r"^CM(R|BX|SS|TI)\d": _codes(0, "ΓΔΘΛΞΠΣΥΦΨΩ"),
    r"MSAM": _codes(3, "□■") | _pairs("X,.&6>4<5=|)*BCNHF", "✓≜≲≳⩽⩾≼≽≦≧⊺∴∵▷◁▲▼★"),
    r"MSBM": _pairs("[\\]^?~(r", "ˆˆ˜˜∅ℏ⊊∖"),
    r"TeX-matha": _MATHABX_SYMBOLS,
    r"TeX-mathx": _MATHABX_EXTENSIONS,
    r"^Symbol|StandardSym": _private(_SYMBOL) | _PIECES | {code: _SYMBOL[code] for code in ascii_letters.encode()},
    r"Dingbats": _DINGBATS | _private(_DINGBATS) | {ord("H"): "★", 0xFF2B: "★"},
    r"Wingdings.?2": (ticks := _codes(0x4F, "✗✓☒☑☒☒")) | _private(ticks),
    r"Wingdings(?!.?3)": _WINGDINGS | _private(_WINGDINGS),
    r"NimbusMon|Courier": _pairs("ˆ˜", "^~"),  # in typed code, these are no accents
    r"bbding": _codes(0x21, "✓✔✕✖✗"),
    r"^wasy": {8: "✓", 0x20: "●", ord("#"): "○", ord("G"): "◐", ord("H"): "◑"},
    r"FontAwesome": _FONT_AWESOME,
}  # fmt: skip


@dataclass(frozen=True, slots=True, eq=False)
class Font:
    name: str
    bold: bool
    italic: bool
    math: bool
    alphabet: str | None
    """The LaTeX command that gives its capitals, such as `mathcal`."""
    encoding: dict[int, str]
    """The right reading of the glyphs that PDFs often map wrongly, or not at all."""


@cache
def font_named(name: str, bold: bool = False, italic: bool = False) -> Font:
    """`bold` and `italic` are what the PDF declares, which it often omits."""
    alphabet = next((command for command, names in _ALPHABETS.items() if names.search(name)), None)
    encoding = next((table for names, table in _ENCODINGS.items() if re.search(names, name, re.I)), {})
    bold, italic = bold or bool(_BOLD.search(name)), italic or bool(_ITALIC.search(name))
    return Font(name, bold, italic, bool(_MATH.search(name)), alphabet, encoding)
