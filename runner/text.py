"""Users' text: read from bytes, and made safe to show."""

import math
import re
import shlex
from collections.abc import Mapping
from decimal import Decimal

from rollbook.errors import InputError, brief
from rollbook.rounds.columns import Scalar

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TYPED_BACK = ("round", "id")  # so shown without separators
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = ("cp1252", "latin-1")  # other code pages cannot be told from these, so must be named


def decoded(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """A file's text, and the name of its encoding."""
    import chardet  # charset_normalizer takes a short UTF-8 table with a "±" for Chinese

    if encoding is None:
        found = chardet.detect(
            data,
            max_bytes=len(data) + 1,
            include_encodings=("ascii", *_UNICODE, *_WESTERN),
            prefer_superset=not data.isascii(),  # cp1252 is ten times slower to decode
            compat_names=False,
        )
        encoding = found["encoding"] or "latin-1"  # it names none for many control characters
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"it is not valid {encoding} text. Save it as UTF-8.") from None
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {brief(encoding)}. Try cp1250, say.") from None
    if re.match(r"[^\r\n]*\0", text):
        raise InputError("it is a binary file, and not text. Save it as UTF-8 text.")
    return text, encoding


def printable(text: str, *, one_line: bool = False) -> str:
    """Control characters spelled out, so that a terminal shows them and does not obey them."""
    text = _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return text.replace("\n", "\\n").replace("\t", "\\t") if one_line else text


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text))


def shown(value: Scalar) -> Scalar:
    """A parameter as tables show it: of a stored file, the first line, which is its name."""
    return value.partition("\n")[0] if isinstance(value, str) else value


def spelled(value: Scalar) -> str:
    """A parameter as it is typed."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(shown(value)).replace(",", "\\,")


def written(value: object, column: str) -> str:
    """A table's value as people read it."""
    if isinstance(value, bool):
        return spelled(value)
    if isinstance(value, Decimal) and value == int(value):
        value = int(value)
    if isinstance(value, int):
        return str(value) if column in _TYPED_BACK else f"{value:,}"
    if isinstance(value, float):
        whole_digits = int(math.log10(abs(value))) + 1 if 1000 <= abs(value) < 1e12 else 2
        return f"{value:,.{whole_digits + 4}g}"
    return "" if value is None else str(value)


def assignments(params: Mapping[str, Scalar]) -> list[str]:
    return [f"{name}={spelled(value)}" for name, value in params.items()]


def command_line(*words: object) -> str:
    return shlex.join(["rollbook", *map(str, words)])
