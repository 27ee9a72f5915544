"""A place in the text of an expression, and errors that point at it."""

import re
from typing import NoReturn

_SPACES = re.compile(r"[ \t]*")
_DIGITS = re.compile(r"[0-9]+")
_QUOTED = 30  # characters either side of a fault


class Cursor:
    """Letter case means nothing, and nor do spaces, except that they end a number."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = self._past_spaces(0)

    @property
    def next(self) -> str:
        """One character, or none at the end."""
        return self.text[self.at : self.at + 1]

    def take(self, *words: str) -> str:
        """Pass the first of these words that stands here, and return it. Otherwise ''."""
        for word in words:
            at = self.at
            for letter in word:
                if self.text[at : at + 1] not in (letter, letter.upper()):
                    break
                at = self._past_spaces(at + 1)
            else:
                self.at = at
                return word
        return ""

    def take_number(self) -> int | None:
        found = _DIGITS.match(self.text, self.at)
        if not found:
            return None
        self.at = self._past_spaces(found.end())
        return int(found[0])

    def since(self, start: int) -> str:
        return "".join(self.text[start : self.at].split())

    def expected(self, what: str) -> NoReturn:
        self.refuse(self.at, f"expected {what}, not {repr(self.next) if self.next else 'the end'}.")

    def refuse(self, at: int, reason: str) -> NoReturn:
        first, last = max(0, at - _QUOTED), at + _QUOTED
        quoted = "..." * (first > 0) + self.text[first:last] + "..." * (last < len(self.text))
        raise ValueError(f"column {at + 1} of {quoted!r}: {reason}")

    def _past_spaces(self, at: int) -> int:
        found = _SPACES.match(self.text, at)
        return found.end() if found else at
