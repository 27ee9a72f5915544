"""Arrow batches as CSV, JSON Lines or Parquet, a batch at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.files.spelling import marked

CAPPED = {b"holds": b"numbers, and bounds such as >50"}  # the metadata of such a field of text

# A spreadsheet that splits on semicolons or tabs must not find a formula after one.
_NEEDS_QUOTES = re.compile(r'[",;|\s]')
_ROW_GROUP_BYTES = 1 << 25


def number_texts(array: Any) -> Any:
    """A float keeps its point, so that it is read back as one."""
    texts = array.cast(pa.string())
    if array.type != pa.float64():
        return texts
    is_whole = pc.and_(pc.equal(pc.floor(array), array), pc.is_finite(array))
    if not pc.any(is_whole).as_py():
        return texts
    is_bare = pc.and_not(is_whole, pc.match_substring(texts, "e"))
    return pc.if_else(is_bare, pc.binary_join_element_wise(texts, ".0", ""), texts)


def _mapped(array: Any, spell: Callable[[str], str]) -> Any:
    encoded = array.dictionary_encode()
    texts = [spell(text) for text in encoded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(encoded.indices)


def _lines(pieces: list[Any]) -> Any:
    """The bytes of arrays and fixed strings, joined along each row."""
    lines = pc.binary_join_element_wise(*pieces, "")
    ends = np.frombuffer(lines.buffers()[1], np.int32)
    return lines.buffers()[2][int(ends[0]) : int(ends[len(lines)])]


def _csv_text(text: str) -> str:
    text = marked(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _csv_cells(field: Any, array: Any) -> Any:
    if field.type == pa.bool_():
        return pc.if_else(array, "True", "False")
    if field.type != pa.string():
        return number_texts(array)
    return array if field.metadata == CAPPED else _mapped(array, _csv_text)


def write_csv(path: Path, schema: Any, batches: Iterable[Any]) -> None:
    with path.open("wb") as file:
        file.write(f"{','.join(map(_csv_text, schema.names))}\n".encode())
        for batch in batches:
            pieces = []
            for field, array in zip(schema, batch.columns, strict=True):
                pieces += [_csv_cells(field, array).fill_null(""), ","]
            file.write(_lines([*pieces[:-1], "\n"]))


def _json_values(field: Any, array: Any) -> Any:
    if field.metadata == CAPPED:
        return _mapped(
            array, lambda text: text if text[-1].isdigit() and text[0] != ">" else f'"{text}"'
        )
    if field.type == pa.string():
        return _mapped(array, json.dumps)
    texts = number_texts(array)
    if field.type != pa.float64():
        return texts
    # JSON has no such numbers, so they go as text, as they do with --format json.
    words = pc.if_else(pc.greater(array, 0), '"Infinity"', '"-Infinity"')
    return pc.if_else(pc.is_finite(array), texts, pc.if_else(pc.is_nan(array), '"NaN"', words))


def write_json_lines(path: Path, schema: Any, batches: Iterable[Any]) -> None:
    with path.open("wb") as file:
        for batch in batches:
            pieces: list[Any] = []
            for field, array in zip(schema, batch.columns, strict=True):
                key = f"{', ' if pieces else '{'}{json.dumps(field.name)}: "
                pieces += [key, _json_values(field, array).fill_null("null")]
            file.write(_lines([*pieces, "}\n"]))


def write_parquet(path: Path, schema: Any, batches: Iterable[Any]) -> None:
    import pyarrow.parquet as pq

    # Round numbers take no room as differences. A dictionary of floats only overflows.
    deltas = {name: "DELTA_BINARY_PACKED" for name in schema.names if name == "round"}
    repeating = [f.name for f in schema if f.name not in deltas and f.type != pa.float64()]
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            use_dictionary=repeating,
            column_encoding=deltas,
            write_page_checksum=True,
            write_batch_size=1 << 14,
        ) as writer,
        ThreadPoolExecutor(1) as pool,  # writes one group while the next is unpacked
    ):
        writing = None
        for group in _row_groups(batches):
            if writing:
                writing.result()
            writing = pool.submit(writer.write_table, pa.Table.from_batches(group, schema))
        if writing:
            writing.result()


def _row_groups(batches: Iterable[Any]) -> Iterator[list[Any]]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES or len(group) >= 1000:
            yield group
            group, size = [], 0
    if group:
        yield group
