"""One sheet of an .xlsx workbook: the largest, unless another has names that are known."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import IO, Any

import python_calamine

from rollbook.errors import InputError, brief
from rollbook.files.grid import named_fields, transposed
from rollbook.files.header import ROWS_SEARCHED, find_header, no_header, title_notes
from rollbook.files.sheet import Sheet, check_width
from rollbook.files.spelling import folded
from rollbook.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_ADDRESS = re.compile(rb"""\s(?:r|ref)\s*=\s*["'](?:\w+:)?([A-Za-z]{1,9})(\d{1,12})["']""")
_FAILED = re.compile(rb'<(?:\w+:)?c r="(\w+)"[^>]* t="e"[^>]*>.{0,2000}?v>(#[^<]+)<', re.DOTALL)
_NEVER_WORKED_OUT = re.compile(
    rb'<c r="(\w+)"(?![^>]* t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)
_UNSOUND = (python_calamine.CalamineError, *_ZIP_FAULTS)
_BLOCK, _OVERLAP = 1 << 20, 1 << 12


def read_workbook(data: bytes, known: Collection[str]) -> Sheet:
    try:
        failed = _check_archive(data)
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        used = [
            sheet for name in book.sheet_names if (sheet := book.get_sheet_by_name(name)).height
        ]
        used.sort(key=lambda sheet: _promise(sheet, known), reverse=True)
        cells = used[0].to_python(skip_empty_area=False) if used else []
    except InputError:
        raise
    except _UNSOUND as error:
        raise InputError(f"it is not a sound .xlsx workbook ({error}). Save it again.") from None
    rows = [list(map(_as_text, row)) for row in cells]
    at = find_header(rows[:ROWS_SEARCHED], known)
    if at is None:
        raise no_header()
    check_width(len(rows[at]))
    for address, fault in failed.items():
        row, column = _position(address)
        if at < row - 1 < len(rows) and rows[row - 1][column - 1 : column] == [""]:
            name = rows[at][column - 1] or column
            raise InputError(f"row {row}, column {name}: its formula {fault}")
    notes = title_notes(rows, at)
    if len(used) > 1:
        notes.append(f"Only the sheet {brief(used[0].name)} was read, of {len(used)}.")
    arrays = transposed((("", row) for row in rows[at + 1 :]), len(rows[at]), notes)
    fields = named_fields(rows[at], arrays, lambda row: f"row {at + row + 2}", notes)
    return Sheet(fields, notes=notes)


def _promise(sheet: Any, known: Collection[str]) -> tuple[bool, int]:
    top = sheet.to_python(nrows=ROWS_SEARCHED)
    return any(
        folded(str(cell)) in known for row in top for cell in row
    ), sheet.height * sheet.width


def _as_text(value: Any) -> str:
    """A workbook has one type of number. A fraction is spelled so that its point is no comma."""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) <= 1 << 53:
        return str(int(value))
    return repr(value) + "0" * (len(repr(value).partition(".")[2]) == 3)


def _position(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789").upper()
    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))
    return int(address[len(letters) :] or 0), column


def _check_archive(data: bytes) -> dict[str, str]:
    """The reader fills a sheet's whole rectangle in memory, and gives failed formulas as blanks.

    So this looks first. It returns what is wrong with each such formula.
    """
    failed: dict[str, str] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                "it is an archive, and not an .xlsx workbook. Unpack it, or save as CSV."
            )
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"it unpacks to over the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
        for name in archive.namelist():
            if "sheet" in name.lower() and name.lower().endswith(".xml"):
                with archive.open(name) as part:
                    failed |= _check_sheet(part)
    return failed


def _check_sheet(part: IO[bytes]) -> dict[str, str]:
    failed: dict[str, str] = {}
    text, height, width = b"", 0, 0
    while block := part.read(_BLOCK):
        text = text[-_OVERLAP:] + block
        cells = _ADDRESS.findall(text.partition(b"</sheetData>")[0])
        height = max([height, *(int(row) for _, row in cells)])
        width = max([width, *(_position(name.decode())[1] for name in {c for c, _ in cells})])
        if height * width > MAX_SHEET_CELLS:
            raise InputError(
                f"a sheet spans {height:,} rows and {width:,} columns, over the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
            )
        if b't="e"' in text:
            found = _FAILED.findall(text)
            failed |= {
                a.decode(): f"gives {c.decode()}. Correct it." for a, c in found if c != b"#N/A"
            }
        if b"<f" in text:
            fault = "has no saved value. Open the file in a spreadsheet, and save it."
            failed |= {address.decode(): fault for address in _NEVER_WORKED_OUT.findall(text)}
        if b"</sheetData>" in text:
            break
    return failed
