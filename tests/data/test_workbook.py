"""Cells as Excel and other programs store them, which openpyxl does not write."""

from datetime import datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from paperscope.data.excel_rows import excel_rows
from paperscope.data.fields import as_text
from paperscope.errors import PaperScopeError

HEADER = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
STRINGS = (
    "<si><t>question</t></si><si><t>answer</t></si>"
    '<si><r><t xml:space="preserve">H </t></r><r><rPr><b/></rPr><t>2</t></r><rPh sb="0" eb="1"><t>ha</t></rPh></si>'
    "<si><t>one_x000D_\ntwo_x005F_x0041_</t></si>"
)


def rows_of(path):
    return list(excel_rows(path, lambda names: "question" in names))


def stored(tmp_path, rows, after="", replacing=("", "")):
    """A workbook with these rows below its header, and with one text replaced by another in all its parts."""
    openpyxl.Workbook().save(tmp_path / "empty.xlsx")
    with ZipFile(tmp_path / "empty.xlsx") as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    if SHARED_STRINGS not in parts["[Content_Types].xml"]:
        entry = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", entry)
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}">{STRINGS}</sst>'
    sheet = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>{HEADER}{rows}</sheetData>{after}</worksheet>'
    with ZipFile(tmp_path / "q.xlsx", "w") as book:
        for name, text in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            book.writestr(name, text.replace(*replacing))
    return tmp_path / "q.xlsx"


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('t="s"><v>2</v>', "H 2"),
        ('t="s"><v>3</v>', "one\ntwo_x0041_"),
        ('t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r></is>', "ab"),
        ('t="inlineStr"><is><t>a_x000a_b_x000B_c _xD83D__xDE00_</t></is>', "a\nb\vc 😀"),
        ('t="inlineStr"><is><t>_x005F_x000D_ and max005F_1</t></is>', "_x000D_ and max005F_1"),
        ('t="str"><f>A1</f><v>a_x000D__x000A_b</v>', "a\nb"),
        ('t="b"><v>0</v>', "False"),
        ('t="d"><v>2024-03-01T00:00:00</v>', "2024-03-01"),
        ("><v>12345678901234567</v>", "12345678901234567"),
        ("><v>1E-3</v>", "0.001"),
        ("><f>1+1</f><v>2</v>", "2"),
        ('t="str"><f>"a"</f><v>a</v>', "a"),
        ('t="str"><f>""</f><v></v>', ""),
        ('s="0">', ""),
    ],
)
def test_a_cell_is_read_however_it_is_stored(tmp_path, cell, shown):
    path = stored(tmp_path, f'<row r="5"><c r="A5"><v>1</v></c><c {cell}</c></row>')
    assert rows_of(path) == [(5, {"question": "1", "answer": shown})]


@pytest.mark.parametrize("cell", ["><f>1+1</f>", "><f>1+1</f><v/>", 't="e"><f>1/0</f><v>#DIV/0!</v>'])
def test_a_formula_with_no_value_is_named(tmp_path, cell):
    ((_, row),) = rows_of(stored(tmp_path, f"<row><c><v>1</v></c><c {cell}</c></row>"))
    with pytest.raises(ValueError, match="the cell B2 is a formula with no value"):
        as_text(row["answer"])


def test_what_a_merge_hides_is_not_read(tmp_path):
    rows = "".join(f"<row><c><v>{n}</v></c><c><v>{10 * n}</v></c></row>" for n in (2, 3, 4))
    merges = '<mergeCells><mergeCell ref="B2:B3"/><mergeCell ref="A4:B4"/></mergeCells>'
    found = [tuple(row.values()) for _, row in rows_of(stored(tmp_path, rows, merges))]
    assert found == [("2", "20"), ("3", "20"), ("4", "")]


def test_a_damaged_sheet_is_refused(tmp_path):
    with pytest.raises(PaperScopeError, match=r"no readable \.xlsx"):
        rows_of(stored(tmp_path, '<row><c t="s"><v>99</v></c></row>'))


def test_a_strict_workbook_is_refused_as_one(tmp_path):
    strict = (
        "schemas.openxmlformats.org/officeDocument/2006/relationships",
        "purl.oclc.org/ooxml/officeDocument/relationships",
    )
    with pytest.raises(PaperScopeError, match="Strict Open XML"):
        rows_of(stored(tmp_path, "", replacing=strict))


@pytest.mark.parametrize("number", [31, 58])
def test_a_date_typed_in_chinese_or_japanese_is_a_date(tmp_path, number):
    row = '<row><c t="s"><v>0</v></c><c><v>45352</v></c></row>'
    path = stored(tmp_path, row, replacing=('<xf numFmtId="0"', f'<xf numFmtId="{number}"'))
    assert rows_of(path) == [(2, {"question": "question", "answer": "2024-03-01"})]


def test_a_number_is_read_by_its_format_and_a_hidden_sheet_not_at_all(tmp_path):
    cells = {
        "007": (7, "000"),
        "12.5%": (0.125, "0%"),
        "12.5": (12.5, '0.0"%"'),
        "2024-03-01 09:30:00": (datetime(2024, 3, 1, 9, 30), "d mmm yy"),
        "09:30:00": (time(9, 30), "h:mm"),
        "1 day, 2:00:00": (timedelta(hours=26), "[h]:mm"),
    }
    book = openpyxl.Workbook()
    book.epoch, sheet = CALENDAR_MAC_1904, book.create_sheet()
    book.worksheets[0].append(["question", "answer"])
    book.worksheets[0].sheet_state, book.active = "hidden", sheet
    sheet.append(["question", "answer"])
    for line, (value, code) in enumerate(cells.values(), 2):
        sheet.cell(line, 2, value).number_format = code
    book.save(tmp_path / "q.xlsx")
    assert [row["answer"] for _, row in rows_of(tmp_path / "q.xlsx")] == list(cells)
