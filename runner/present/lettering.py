"""Users' text on a figure: nothing in it is obeyed, and no letter shows as an empty box."""

import functools
import textwrap
from collections.abc import Sequence

from matplotlib import font_manager, ticker
from matplotlib.figure import Figure
from matplotlib.text import Text

from rollbook.present.labels import shortened
from rollbook.text import printable

_USUAL_FONT = "DejaVu Sans"  # it comes with matplotlib
_WIDEST_TICK = 3.0  # inches
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


class Letterer:
    def __init__(self, figure: Figure, *, viewer_has_fonts: bool) -> None:
        self._figure, self._viewer_has_fonts = figure, viewer_has_fonts

    def legible(self, words: str) -> str:
        """A letter that no installed font has is spelled as its code."""
        words = printable(words).replace("\t", "\\t").translate(_NOT_IN_XML)
        if self._viewer_has_fonts:
            return words
        return "".join(letter if _font_with(letter) else ascii(letter)[1:-1] for letter in words)

    def clean(self, text: Text) -> None:
        text.set_text(self.legible(text.get_text()))
        others = {_font_with(letter) or _USUAL_FONT for letter in text.get_text()} - {_USUAL_FONT}
        if others:
            text.set_fontfamily(["sans-serif", *sorted(others)])

    def fitted(self, words: str, inches: float) -> str:
        words, ruler = self.legible(words), Text(figure=self._figure)
        for most in range(min(len(words), 90), 12, -3):
            ruler.set_text(shortened(words, most))
            if ruler.get_window_extent().width <= inches * self._figure.dpi:
                return ruler.get_text()
        return shortened(words, 12)

    def wrap(self, text: Text, inches: float) -> None:
        words = self.legible(shortened(text.get_text(), 500))
        letters, room = len(words), inches * self._figure.dpi
        text.set_text(words)
        self.clean(text)
        while (width := text.get_window_extent().width) > room and letters > 10:
            letters = min(letters - 1, int(letters * room / width))
            text.set_text(textwrap.fill(words, letters))

    def clean_all(self, done: Sequence[object]) -> None:
        for ax in self._figure.axes:
            for axis, most in ((ax.xaxis, 70), (ax.yaxis, 44)):
                if len(name := self.legible(axis.label.get_text())) > most:
                    axis.label.set_text(textwrap.fill(shortened(name, 2 * most), most))
                # Ticks take their words from the formatter at every drawing.
                words = [label.get_text() for label in axis.get_majorticklabels()]
                safe = [self.fitted(word, _WIDEST_TICK) for word in words]
                if safe != words:
                    axis.set_major_locator(ticker.FixedLocator(axis.get_majorticklocs().tolist()))
                    axis.set_major_formatter(ticker.FixedFormatter(safe))
                    axis.get_majorticklabels()
        for text in self._figure.findobj(Text):
            if text not in done:
                self.clean(text)


@functools.cache
def _font_with(letter: str) -> str | None:
    if letter.isascii():
        return _USUAL_FONT
    # Last Resort has a box for every letter, and the cm and STIX fonts hold only mathematics.
    files = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        and not font.name.startswith(("Last", "cm", "STIX"))
    }
    names = sorted(files, key=lambda name: (name != _USUAL_FONT, name))
    return next((name for name in names if ord(letter) in _letters(files[name])), None)


@functools.cache
def _letters(file: str) -> frozenset[int]:
    try:
        font = font_manager.get_font(file)
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError, ValueError):  # a font that FreeType cannot read
        return frozenset()
