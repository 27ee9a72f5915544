"""Tables for people to read: aligned text, Markdown and LaTeX."""

import decimal
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from rollbook.files.write import latex
from rollbook.text import printable, written

_BLOCK = 4096  # rows


class Figure(str):
    """A number that is already spelled, such as "0.943 (0.007)"."""


class Heading(str):
    """A column's name in a header of several levels. As text it has them all."""

    levels: tuple[str, ...]

    def __new__(cls, *levels: str) -> "Heading":
        heading = super().__new__(cls, ": ".join(filter(None, levels)))
        heading.levels = levels
        return heading


Span = tuple[str, int]  # a heading, and how many columns it stands over


def header_rows(names: Sequence[str]) -> list[list[Span]]:
    """From the top. A plain name stands in the last."""
    levels = [name.levels if isinstance(name, Heading) else (name,) for name in names]
    depth = max(map(len, levels), default=1)
    padded = [("",) * (depth - len(own)) + own for own in levels]
    upper = [
        [(key[-1], len(list(same))) for key, same in itertools.groupby(own[:n] for own in padded)]
        for n in range(1, depth)
    ]
    return [*upper, [(own[-1], 1) for own in padded]]


def _at_the_left(spans: Sequence[Span]) -> list[str]:
    return [cell for text, count in spans for cell in (text, *[""] * (count - 1))]


@dataclass(frozen=True)
class Style:
    line: Callable[[Sequence[str]], str]
    text: Callable[[str], str] = str
    number: Callable[[str], str] = str
    # From the header's lines, and each column's width and whether it holds numbers.
    head: Callable[[list[str], list[int], list[bool]], str] = lambda lines, *_: "".join(lines)
    foot: str = ""
    spanning: Callable[[Sequence[Span]], str] | None = None  # a line above the header's last


def typeset(style: Style, names: Sequence[str], pages: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Columns are aligned a page at a time, so a long stream needs little memory."""

    def spelled(value: object, name: str) -> str:
        text = printable(written(value, name), one_line=True)
        return style.number(text) if _is_number(value) else style.text(text)

    def column_of(at: int, values: Any) -> list[str]:
        """Padded, and in blocks of lines, which take a tenth of the room of their texts."""
        values, name = values.to_pylist() if hasattr(values, "to_pylist") else values, names[at]
        kinds = set(map(type, values)) - {type(None)}
        if kinds in ({int}, {float}, {str}) and len(set(values[:_BLOCK])) < _BLOCK / 2:
            # Not a float's zero, as 0.0 equals -0.0.
            known = {v: spelled(v, name) for v in set(values) if v or kinds != {float}}
            texts = [known.get(value) or spelled(value, name) for value in values]
        elif kinds <= {int, float} and style.number is str:  # which need no escaping
            texts = list(map(written, values, itertools.repeat(name)))
        else:
            texts = [spelled(value, name) for value in values]
        sizes = list(map(len if all(map(str.isascii, texts)) else cell_len, texts))
        widths[at] = max(widths[at], max(sizes, default=0))
        if len(is_right) == at:
            is_right.append(any(map(_is_number, values)))
        texts = _padded(texts, sizes, widths[at], is_right[at])
        return ["\n".join(texts[row : row + _BLOCK]) for row in range(0, len(texts), _BLOCK)]

    def line(cells: Sequence[str]) -> str:
        sides = zip(cells, widths, is_right, strict=True)
        return style.line([_padded([c], [cell_len(c)], w, right)[0] for c, w, right in sides])

    rows = [[(spelled(text, ""), count) for text, count in row] for row in header_rows(names)]
    header, pages = _at_the_left(rows.pop()), iter(pages)
    first: Sequence[Any] = next(pages, [[] for _ in names])
    plain = [header] if style.spanning else [*map(_at_the_left, rows), header]
    widths = [max(map(cell_len, texts)) for texts in zip(*plain, strict=True)]
    is_right: list[bool] = []
    for page in itertools.chain([first], pages):
        columns = [column_of(at, values) for at, values in enumerate(page)]
        if page is first:
            above = list(map(style.spanning, rows)) if style.spanning else []
            yield style.head([*above, *map(line, plain)], widths, is_right)
        for blocks in zip(*columns, strict=True):
            yield "".join(map(style.line, zip(*(b.split("\n") for b in blocks), strict=True)))
    yield style.foot


def _padded(texts: list[str], sizes: list[int], width: int, is_right: bool) -> list[str]:
    pads = map({size: " " * (width - size) for size in set(sizes)}.__getitem__, sizes)
    return list(map(operator.add, pads, texts) if is_right else map(operator.add, texts, pads))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | decimal.Decimal | Figure) and type(value) is not bool


# An underscore between letters marks nothing, so names such as ci_low stay readable.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|~&$@^]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def _markdown_head(lines: list[str], widths: list[int], is_right: list[bool]) -> str:
    """Markdown has one line of header, so any further level stands under the rule."""
    rules = ["-" * w + ("-:" if r else "--") for w, r in zip(widths, is_right, strict=True)]
    return f"{lines[0]}|{'|'.join(rules)}|\n{''.join(lines[1:])}"


STYLES = {
    "table": Style(lambda cells: "  ".join(cells).rstrip() + "\n"),
    "markdown": Style(
        lambda cells: f"| {' | '.join(cells)} |\n",
        lambda text: _MARKDOWN_SIGNS.sub(r"\\\g<0>", text),
        head=_markdown_head,
    ),
    "latex": Style(
        lambda cells: " & ".join(cells) + " \\\\\n",
        latex.text,
        latex.number,
        latex.head,
        latex.FOOT,
        latex.spanning,
    ),
}
