"""A file of text, in whatever encoding, as UTF-8."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from rollbook.errors import InputError
from rollbook.limits import MAX_LINE_BYTES

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = (b"\x1f\x8b", b"BZh91", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"%PDF", b"\x89PNG")


def text_blocks(file: BinaryIO, first: bytes) -> Iterator[bytes]:
    """`first` is what has been read already. Each block is checked before the next is read."""
    lines = unfinished = 0
    for block in _recoded(file, first):
        ends = [at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0]
        if unfinished + min(ends, default=len(block)) > MAX_LINE_BYTES:
            raise InputError(
                f"line {lines + 1} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Give each round a line of its own."
            )
        last = max(block.rfind(b"\n"), block.rfind(b"\r"))
        unfinished = len(block) - last - 1 if ends else unfinished + len(block)
        codes = np.frombuffer(block, np.uint8)
        lines += int(np.count_nonzero(codes == ord("\n")) or np.count_nonzero(codes == ord("\r")))
        yield block


def _recoded(file: BinaryIO, first: bytes) -> Iterator[bytes]:
    """No block is over the limit on a line, so only a line that spans two blocks can be."""
    encoding = _wide_encoding(first)
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    block = first if decoder else first.removeprefix(codecs.BOM_UTF8)
    try:
        while block:
            yield decoder.decode(block).encode() if decoder else block
            block = file.read(MAX_LINE_BYTES // 4)
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(f"it is not valid {encoding.upper()} text. Save it as UTF-8.") from None


def _wide_encoding(first: bytes) -> str:
    for bom, encoding in _BOMS:
        if first.startswith(bom):
            return encoding
    head = first[:64]
    for encoding, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if 4 * head[high::2].count(0) > len(head) and 0 not in head[low::2]:
            return encoding
    if first.startswith(_NOT_TEXT) or 0 in head.partition(b"\n")[0]:
        raise InputError(
            "it is not a table. Give CSV or other delimited text, .xlsx, Parquet, JSON Lines or "
            "SQLite, and unpack it first if it is compressed."
        )
    return ""


def as_utf8(data: bytes, notes: list[str]) -> bytes:
    if data.isascii():
        return data
    try:
        data.decode()
    except UnicodeDecodeError:
        notes.append("The file is not UTF-8, so its text was read as Windows-1252.")
        return data.decode("cp1252", errors="replace").encode()
    return data
