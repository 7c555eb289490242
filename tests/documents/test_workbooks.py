import re
import zipfile
from io import BytesIO

import pytest

from proteus_bot.documents.reading import CannotRead, Reader, workbooks
from proteus_bot.documents.reading.office import read_office
from tests.documents.samples import xlsx, zipped

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
ROWS = 3000
DATE_AND_PERCENT = (
    f'<styleSheet xmlns="{MAIN}"><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/>'
    '<xf numFmtId="9"/></cellXfs></styleSheet>'
)


def orders(columns=""):
    """It starts at B2. Its first and last columns are mostly empty, and some rows are hidden."""
    heads = "".join(f'<c r="{x}2" t="inlineStr"><is><t>{x}</t></is></c>' for x in "BCDE")
    rows = "".join(
        f'<row r="{n}" hidden="{int(n % 700 == 0)}">'
        + (f'<c r="B{n}"><v>{n}</v></c>' if n < 1000 else f'<c r="B{n}" s="1"/>')
        + f'<c r="C{n}" s="1"><v>{45_000 + n}</v></c><c r="D{n}" s="2"><v>0.25</v></c></row>'
        for n in range(3, ROWS)
    )
    data = f'<sheetData><row r="2">{heads}</row>{rows}</sheetData>'
    return f'<worksheet xmlns="{MAIN}">{columns}{data}</worksheet>'


def workbook(*sheets, hidden=None):
    with zipfile.ZipFile(BytesIO(xlsx({}))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    book, links = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    [link] = re.findall("<Relationship .*?/>", parts[links])
    numbers = range(len(sheets))
    listed = "".join(
        f'<sheet name="Sheet {n}" r:id="r{n}" state="{"hidden" if n == hidden else "visible"}"/>'
        for n in numbers
    )
    linked = "".join(link.replace("r1", f"r{n}").replace("sheet.xml", f"{n}.xml") for n in numbers)
    parts[book] = re.sub("<sheet .*?/>", listed, parts[book])
    parts[links] = parts[links].replace(link, linked)
    files = {f"xl/{n}.xml": sheets[n] for n in reversed(numbers)}
    return zipped(parts | files | {"xl/styles.xml": DATE_AND_PERCENT})


def prefixed(sheet):
    return re.sub(r"<(/?)", r"<\1x:", sheet).replace("xmlns=", "xmlns:x=")


SHORT = f'<worksheet xmlns="{MAIN}"><sheetData><row><c><v>7</v></c></row></sheetData></worksheet>'
BOOKS = {
    "one sheet": lambda: workbook(orders()),
    "several, one hidden": lambda: workbook(orders(), SHORT, orders(), orders(), hidden=2),
    "a hidden column": lambda: workbook(orders('<cols><col min="2" max="2" hidden="1"/></cols>')),
    "prefixed tags": lambda: workbook(prefixed(orders())),
    "line breaks": lambda: workbook(orders().replace("</row>", "</row>\n")),
    "no references": lambda: workbook(re.sub(r' r="\w+"|<c r="E2".*?</c>', "", orders())),
}


@pytest.mark.parametrize("case", BOOKS)
def test_slices_give_the_text_that_the_whole_gives(monkeypatch, case):
    data = BOOKS[case]()
    [whole] = read_office(data, "").pages
    assert "| 2031-05-31 | 25% |" in whole
    monkeypatch.setattr(workbooks, "_SLICE_BYTES", 50_000)
    [sliced] = read_office(data, "").pages
    assert sliced.splitlines() == whole.splitlines()


def table(rows, last=""):
    cells = "".join(f'<c r="{column}{{0}}"><v>{{0}}</v></c>' for column in "ABCDEFGHIJKLMNOPQRST")
    data = "".join(map(f'<row r="{{0}}">{cells}</row>'.format, range(1, rows + 1)))
    return workbook(f'<worksheet xmlns="{MAIN}"><sheetData>{data}{last}</sheetData></worksheet>')


async def test_a_sheet_that_would_not_fit_in_memory_whole_is_read():
    async with Reader() as reader:
        [text] = (await reader.read(table(50_000))).pages
    assert re.findall(r"(?m)^\| (\d+) ", text) == [str(n) for n in range(1, 50_001)]


async def test_a_far_cell_below_a_big_sheet_is_refused_as_below_a_small_one():
    far = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    async with Reader() as reader:
        with pytest.raises(CannotRead) as raised:
            await reader.read(table(20_000, far))
    assert raised.value.cause == "too_large"


def test_a_workbook_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(CannotRead, match="unpacks"):
        read_office(workbook(orders()), "")


CHOSEN = '<filterColumn colId="0"><filters><filter val="Tea"/></filters></filterColumn>'


def stock():
    with zipfile.ZipFile(BytesIO(xlsx({"A1": "Item", "A2": "Tea", "A3": "Quince"}))) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("ref", "column", "is_in_table", "is_read"),
    [
        ("A1:A3", CHOSEN, False, True),
        ("A1:A3", CHOSEN, True, True),
        ("A:A", CHOSEN, False, True),
        ("A1:A2", CHOSEN, False, False),
        ("A1:A3", '<filterColumn colId="0" hiddenButton="1"/>', False, False),
    ],
    ids=["filtered", "in a table", "whole columns", "outside the range", "with no criteria"],
)
def test_only_rows_that_a_filter_hides_are_read(ref, column, is_in_table, is_read):
    parts, chosen = stock(), f'<autoFilter ref="{ref}">{column}</autoFilter>'
    sheet = parts["xl/sheet.xml"].replace('<row r="3"', '<row r="3" hidden="1"')
    if is_in_table:
        link = '<Relationship Id="t" Type="table" Target="tables/t.xml"/>'
        parts["xl/_rels/sheet.xml.rels"] = f"<Relationships>{link}</Relationships>"
        parts["xl/tables/t.xml"], chosen = f"<table>{chosen}</table>", ""
    parts["xl/sheet.xml"] = sheet.replace("</sheetData>", f"</sheetData>{chosen}")
    assert ("Quince" in read_office(zipped(parts), "a.xlsx").pages[0]) == is_read


def test_shared_strings_and_a_formatted_tail_read_the_same_in_slices(monkeypatch):
    parts = stock()
    strings = "<si />" + "".join(f"<si><t>word {n}</t></si>" for n in range(1, ROWS))
    rows = "".join(
        f'<row r="{n}"><c r="A{n}" t="s"><v>{ROWS - n}</v></c><c r="B{n}"><v>{n}</v></c></row>'
        for n in range(1, ROWS)
    )
    tail = '<row r="1048575"><c r="A1048575" s="0"/></row>'
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{MAIN}">{strings}</sst>'
    parts["xl/sheet.xml"] = (
        f'<worksheet xmlns="{MAIN}"><sheetData>{rows}{tail}</sheetData></worksheet>'
    )
    whole = read_office(zipped(parts), "a.xlsx").pages
    monkeypatch.setattr(workbooks, "_SLICE_BYTES", 30_000)
    assert read_office(zipped(parts), "a.xlsx").pages == whole
    assert "| word 1 | 2999 |" in whole[0]
