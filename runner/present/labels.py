"""Numbers and names as they are written for people."""

import math
from typing import Any

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power_of_ten(value: float) -> str:
    if not value or 1e-3 <= abs(value) < 1e4:
        return f"{value:,g}"
    digits, _, exponent = f"{value:.2e}".partition("e")
    lead = {1.0: "", -1.0: "-"}.get(float(digits), f"{float(digits):g}·")
    return f"{lead}10{str(int(exponent)).translate(_RAISED)}"


def percent_axis(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 12) + 0:.10g}%")


def to_precision(value: float, width: float, *, percent: bool) -> str:
    """With the digits that an interval of this width supports."""
    if percent:
        return to_precision(100 * value, 100 * width, percent=False) + "%"
    if not (0 < width < math.inf and math.isfinite(value)):
        return f"{value:,.10g}"
    places = 1 - math.floor(math.log10(width))
    if places > 9 or abs(value) >= 1e15:
        size = math.floor(math.log10(abs(value))) if value else 0
        return f"{value:.{min(max(size + places, 0), 16)}e}"
    return f"{value:,.{max(places, 0)}f}"


def shortened(text: str, most: int) -> str:
    """The end stays, as that is where long names often differ."""
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
