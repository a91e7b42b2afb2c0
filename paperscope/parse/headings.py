"""What the wording of a heading tells: its number, and whether it is one that most papers have."""

import re

_BIBLIOGRAPHY = (
    r"((notes and|list of|cited|selected|key|additional|supplement(al|ary)|methods(-only)?|appendix|language resource|"
    r"bibliographical) )?references?( (and|&) (notes|links|(recommended|further) reading)| cited| list)?|"
    r"bibliograph(y|ie)|(literature|works|sources) cited|literatur(verzeichnis)?|r[ée]f[ée]rences( bibliographiques)?|"
    r"refer[eê]ncias( bibliogr[áa]ficas)?|bibliograf[ií]a|(список )?литератур[аы]|[参參引] ?[考用] ?文 ?[献獻]|文 ?献|"
    r"참 ?고 ?문 ?헌"
)
_PARTS = (
    r"abstract|summary|introduction|background|related works?|(materials? (and|&) |online |star.?)?methods?|"
    r"methods and materials|methodology|experiments|experimental( section| procedures?| details)?|"
    r"results( and discussions?)?|discussions?|conclusions?|concluding remarks|摘 ?要|引 ?言|结 ?论|はじめに|おわりに"
)
_BACK_MATTER = (
    r"acknowledge?ments?|authors?['’]? (contributions?|information)|funding|(data|code) availability( statement)?|"
    r"competing interests?|conflicts? of interests?( statement)?|declarations?( of (competing )?interests?)?|"
    r"additional information|(supplementa(ry|l)|supporting) (materials?|information|data|figures|tables|methods)|"
    r"(figure )?(legends|captions)|appendi(x|ces)( \w{1,3})?|致 ?谢|謝 ?辞|附 ?录|付 ?録"
)


def _heading(names: str) -> re.Pattern[str]:
    return re.compile(rf"\W{{0,3}}(?:(?:\d{{1,2}}|[IVX]{{1,4}})\W{{1,3}})?(?:{names})\W?", re.IGNORECASE)


BIBLIOGRAPHY = _heading(_BIBLIOGRAPHY)
BACK_MATTER = _heading(f"{_BIBLIOGRAPHY}|{_BACK_MATTER}")
USUAL = _heading(f"{_BIBLIOGRAPHY}|{_BACK_MATTER}|{_PARTS}")
"""The headings of a paper's main parts. Any other heading with no number is a subheading of one of them."""
NUMBERED = re.compile(r"(?:Appendix )?(\d{1,2}|[A-Z]|[IVX]+)((?:\.\d{1,2})*)[.:]?(?: \|)? +(?=\S*[^\W\d_]|\S+ \w)")
"""Its groups are the section's number and those of the subsections, as in "3" and ".2.1"."""
