"""The text of a chart's file, in whichever encoding it was saved."""

import codecs
import os

MOST_BYTES = 1 << 20
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(path: str) -> str:
    """Raises FileNotFoundError if there is no such file, and ValueError for any other fault."""
    quoted = repr(path[:200])
    try:
        with open(os.path.expanduser(path), "rb") as file:  # noqa: PTH111, PTH123  # Path("") is "."
            data = file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise ValueError(f"cannot read {quoted}: {error.strerror}. Name a CSV file.") from None
    if data.startswith(_WORKBOOKS):
        raise ValueError(f"{quoted} is a workbook or an archive. Save the chart as CSV.")
    if len(data) > MOST_BYTES:
        raise ValueError(f"{quoted} is over 1 MB, which no chart needs. Check the file's name.")
    try:
        return data.decode(_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if data.count(0) > len(data) // 4:  # UTF-16 with no mark: every other byte is zero
        return "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    return "utf-8-sig"
