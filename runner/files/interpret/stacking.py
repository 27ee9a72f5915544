"""From a wide sheet, with columns for each cell, to a long one, with a row for each round."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollbook.define.calling import METHOD
from rollbook.define.experiment import WideLayout
from rollbook.errors import InputError, brief, counted
from rollbook.files.read.sheet import TEXT, Field, Sheet, mask, strings
from rollbook.files.spelling import MISSING_WORDS, cell_text, folded, split_wide_name

_GAPS = MISSING_WORDS - {"none"}  # which may well be one of an outcome's labels


@dataclass(frozen=True)
class _Block:
    """One cell's columns, and the rows in which it has a round."""

    params: Mapping[str, str]
    fields: Mapping[str, Field]
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, params: Mapping[str, str], fields: Mapping[str, Field]) -> "_Block":
        filled = np.any([_is_filled(field) for field in fields.values()], axis=0)
        return cls(params, fields, np.flatnonzero(filled))


def _is_filled(field: Field) -> Any:
    if field.literal or not field.is_text:
        return mask(field.array.is_valid())
    words = pc.utf8_lower(pc.utf8_trim_whitespace(field.array))
    return ~mask(pc.is_in(words, strings([*_GAPS, None])))


def in_layout(sheet: Sheet, layout: WideLayout | None) -> int:
    """How many of its columns have the layout's headers."""
    headers = set(map(folded, layout.headers.values() if layout else ()))
    return sum(folded(field.name) in headers for field in sheet.fields)


def stack_declared(sheet: Sheet, layout: WideLayout) -> Sheet:
    fields = {folded(field.name): field for field in sheet.fields}
    numbers = fields.pop("round", None)
    blocks = [
        _Block.of({layout.across: cell_text(value)}, {layout.column: fields.pop(folded(header))})
        for value, header in layout.headers.items()
        if folded(header) in fields
    ]
    for name, field in fields.items():
        if close := difflib.get_close_matches(name[:200], layout.headers.values(), 1, 0.8):
            raise InputError(
                f"the column {brief(field.name)} is not part of this layout. "
                f"Did you mean {close[0]!r}? Rename it, or delete it."
            )
        sheet.notes.append(f"Left out: the column {brief(field.name)}, which is not a cell's.")
    for block in blocks:
        if not len(block.rows):
            sheet.notes.append(f"Left out: {block.fields[layout.column].name}, which is empty.")
        elif holes := int(block.rows[-1]) + 1 - len(block.rows):
            name = block.fields[layout.column].name
            sheet.notes.append(f"Left out: {counted(holes, 'empty cell')} among those of {name}.")
    return _stacked(sheet, blocks, numbers)


def stack_general(sheet: Sheet) -> Sheet | None:
    """None unless each header but `round` names a column and a cell."""
    numbers = sheet.find("round")
    cells: dict[tuple[tuple[str, str], ...], dict[str, Field]] = {}
    for field in sheet.fields:
        if field is not numbers:
            if (split := split_wide_name(field.name)) is None:
                return None
            cells.setdefault(tuple(split[1].items()), {})[split[0]] = field
    if len({tuple(dict(cell)) for cell in cells}) != 1:
        return None
    blocks = [_Block.of(dict(cell), fields) for cell, fields in cells.items()]
    return _stacked(sheet, blocks, numbers)


def stack_methods(sheet: Sheet, methods: Sequence[str]) -> Sheet:
    """Such as est1, se1, est2 and se2. Any other column is repeated for each method."""
    own: dict[str, dict[str, Field]] = {method: {} for method in methods}
    shared = {}
    for field in sheet.fields:
        stems = {m: _stem(field.name, m) for m in sorted(methods, key=len, reverse=True)}
        if method := next(filter(stems.get, stems), None):
            own[method][stems[method]] = field
        else:
            shared[field.name] = field
    for method, fields in own.items():
        if not fields:
            raise InputError(f"--method: no column is named as est_{method} or {method}_est is.")
        if taken := shared.keys() & {METHOD, *fields}:
            raise InputError(f"two columns would be called {brief(min(taken))}. Rename that one.")
    rows = np.arange(sheet.rows)
    left_out = [replace(f, array=f.array.take(np.tile(rows, len(own)))) for f in sheet.left_out]
    blocks = [_Block({METHOD: m}, shared | fields, rows) for m, fields in own.items()]
    return replace(_stacked(sheet, blocks, None), swept=None, is_paired=True, left_out=left_out)


def _stem(name: str, method: str) -> str:
    """What is left of a column's name without the method's, if that begins or ends it."""
    edge, own = r"(?:[_. ]|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z]))", re.escape(method)
    found = re.fullmatch(rf"(.+?){edge}{own}|{own}[_. ](.+)|{own}", name)
    return (found[1] or found[2] or "value") if found else ""


def _stacked(sheet: Sheet, blocks: Sequence[_Block], numbers: Field | None) -> Sheet:
    sizes = [len(block.rows) for block in blocks]
    ends = np.cumsum(sizes)

    def parameter(name: str) -> Field:
        texts = strings([block.params[name] for block in blocks])
        texts = texts.take(np.repeat(np.arange(len(blocks)), sizes))
        return Field(name, texts, lambda _: f"the header, parameter {name}")

    def outcome(name: str, sources: Sequence[Field | None]) -> Field:
        def where(row: int) -> str:
            at = int(np.searchsorted(ends, row, "right"))
            source = sources[at]
            return source.where(int(blocks[at].rows[row - ends[at]])) if source else name

        parts = [
            source.array.take(block.rows) if source else pa.nulls(len(block.rows))
            for source, block in zip(sources, blocks, strict=True)
        ]
        forms = {(s.literal, s.array.type) for s in sources if s and s.array.type != pa.null()}
        if len(forms) > 1:  # as text, a column of "3" and ">50" joins one of 3 and 4
            parts = [
                p if p.type == TEXT else strings([*map(cell_text, p.to_pylist())]) for p in parts
            ]
        literal, kind = forms.pop() if len(forms) == 1 else (False, TEXT if forms else pa.null())
        chunks = [chunk for part in parts for chunk in pa.chunked_array(part.cast(kind)).chunks]
        return Field(name, pa.concat_arrays(chunks), where, literal)

    fields = list(map(parameter, blocks[0].params))
    if numbers:
        fields.append(outcome("round", [numbers] * len(blocks)))
    for name in dict.fromkeys(name for block in blocks for name in block.fields):
        fields.append(outcome(name, [block.fields.get(name) for block in blocks]))
    return replace(sheet, fields=fields, swept=list(blocks[0].params), left_out=[])
