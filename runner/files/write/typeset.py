"""Tables for people to read: aligned text, Markdown and LaTeX."""

import decimal
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from rollbook.text import printable, written


class Figure(str):
    """A number that is already spelled, such as "0.943 (0.007)"."""


@dataclass(frozen=True)
class Style:
    line: Callable[[Sequence[str]], str]
    text: Callable[[str], str] = str
    number: Callable[[str], str] = str
    # From the header's line, and each column's width and whether it holds numbers.
    head: Callable[[str, list[int], list[bool]], str] = lambda header, *_: header
    foot: str = ""


def typeset(style: Style, names: Sequence[str], pages: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Columns are aligned a page at a time, so a long stream needs little memory."""

    def spelled(value: object, name: str) -> str:
        text = printable(written(value, name), one_line=True)
        return style.number(text) if _is_number(value) else style.text(text)

    def line(cells: Sequence[str]) -> str:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        sides = zip(cells, pads, is_right, strict=True)
        return style.line([pad + cell if right else cell + pad for cell, pad, right in sides])

    header, pages = [spelled(name, "") for name in names], iter(pages)
    first: Sequence[Any] = next(pages, [[] for _ in names])
    widths = list(map(cell_len, header))
    is_right: list[bool] = []
    for page in itertools.chain([first], pages):
        columns = [c.to_pylist() if hasattr(c, "to_pylist") else c for c in page]
        texts = [[spelled(v, name) for v in c] for name, c in zip(names, columns, strict=True)]
        widths = [max([w, *map(cell_len, c)]) for w, c in zip(widths, texts, strict=True)]
        if not is_right:
            is_right = [any(map(_is_number, column)) for column in columns]
            yield style.head(line(header), widths, is_right)
        yield "".join(map(line, zip(*texts, strict=True)))
    yield style.foot


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | decimal.Decimal | Figure) and type(value) is not bool


# An underscore between letters marks nothing, so names such as ci_low stay readable.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|~&$@^]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def _markdown_head(header: str, widths: list[int], is_right: list[bool]) -> str:
    rules = ["-" * w + ("-:" if r else "--") for w, r in zip(widths, is_right, strict=True)]
    return f"{header}|{'|'.join(rules)}|\n"


_LATEX_SIGNS = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # after the \\ that ends a row, these two would be its arguments
    "*": "{*}",
    "\N{MINUS SIGN}": "$-$",
}
_SYMBOLS = "≤leq ≥geq ≠neq ≈approx ∞infty √surd ∑sum ϵepsilon ϕphi ςvarsigma \N{SCRIPT SMALL L}ell"
_LATEX_SIGNS |= {word[0]: f"$\\{word[1:]}$" for word in _SYMBOLS.split()}
_LATEX_SIGNS |= {sign: f"$_{digit}$" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}  # as on an estimator
# pdfLaTeX has Greek only in mathematics, and there only what does not look Latin.
_GREEK = {
    letter: "$\\" + (name if letter.islower() else name.title()) + "$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_LATEX = str.maketrans(_LATEX_SIGNS | _GREEK)


def _latex_text(text: str) -> str:
    text = re.sub(r"-(?=-)", "-{}", unicodedata.normalize("NFC", text).translate(_LATEX))
    accented = rf"(?:\$(\\[A-Za-z]+)\$|([A-Za-z]))([{''.join(_ACCENTS)}])"
    return re.sub(accented, lambda m: f"$\\{_ACCENTS[m[3]]}{{{m[1] or m[2]}}}$", text)


def _latex_number(text: str) -> str:
    text = re.sub(r"([\d.]+)e\+?(-?)0*(\d+)", r"$\1\\times10^{\2\3}$", text)
    return re.sub(r"(?<!\{)-", "$-$", text).replace("inf", r"$\infty$")


def _latex_head(header: str, _: list[int], is_right: list[bool]) -> str:
    sides = "".join("r" if right else "l" for right in is_right)
    return f"\\begin{{tabular}}{{{sides}}}\n\\hline\n{header}\\hline\n"


STYLES = {
    "table": Style(lambda cells: "  ".join(cells).rstrip() + "\n"),
    "markdown": Style(
        lambda cells: f"| {' | '.join(cells)} |\n",
        lambda text: _MARKDOWN_SIGNS.sub(r"\\\g<0>", text),
        head=_markdown_head,
    ),
    "latex": Style(
        lambda cells: " & ".join(cells) + " \\\\\n",
        _latex_text,
        _latex_number,
        _latex_head,
        "\\hline\n\\end{tabular}\n",
    ),
}
