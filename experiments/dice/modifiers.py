"""Reading a pool: its kind of die, then its rerolls, explosions, keeps, drops and successes."""

from rollbook.experiments.dice.cursor import Cursor
from rollbook.experiments.dice.limits import MAX_SIDES, MAX_SORTED, MAX_THROWS, MAX_TOTAL
from rollbook.experiments.dice.pool import Pool, overlap

FUDGE = range(-1, 2)
ANY_VALUE = range(-MAX_TOTAL, MAX_TOTAL + 1)
COMPARISONS = (">=", "<=", ">", "<", "=")
SELECTIONS = {"kh": "keep_highest", "kl": "keep_lowest", "dh": "drop_highest", "dl": "drop_lowest"}


def _listed(faces: range) -> str:
    if faces.stop == ANY_VALUE.stop:
        return f"{faces.start} or more"
    return " and ".join(map(str, faces)) if len(faces) < 3 else f"{faces[0]} to {faces[-1]}"


class PoolReader:
    """Starts after the `d`. Modifiers come in any order, so most checks wait for the last."""

    def __init__(self, cursor: Cursor, start: int, count: int) -> None:
        self._cursor, self._start = cursor, start
        self._places: dict[str, int] = {}  # of each kind of modifier
        self._strict: dict[str, str] = {}  # the sign of each kind that has < or >
        self._explodes_by_comparison = False
        if not 1 <= count <= MAX_THROWS:
            cursor.refuse(start, f"the number of dice must be from 1 to {MAX_THROWS:,}.")
        self.pool = Pool(count, self._faces())
        while self._modifier():
            pass
        self.pool.name = cursor.since(start)
        self._check_it_ends()
        self._check_selection()
        self._check_successes()

    @property
    def remarks(self) -> list[str]:
        """On notation that its writer may have meant another way."""
        pool, remarks = self.pool, []
        for kind, sign in self._strict.items():
            faces, verb = {
                "reroll": (pool.rerolled, "rerolls"),
                "explosion": (pool.exploding, "explodes on"),
                "count of successes": (pool.successes, "counts"),
            }[kind]
            bound = faces.stop if sign == "<" else faces.start - 1
            faces = (
                faces
                if pool.compounds and verb == "counts" and sign == ">"
                else overlap(faces, pool.faces)
            )
            if bound in pool.faces:
                remarks.append(
                    f"{pool.name} {verb} {_listed(faces)}, and not {bound}. Some tools read "
                    f"{sign}{bound} as taking in the {bound}; for that, write {sign}={bound}."
                )
        if self._explodes_by_comparison and not pool.successes:
            remarks.append(
                f"In {pool.name}, the comparison after ! says which faces explode, and the dice "
                "are added up. To count successes, put the comparison first, as in 8d10>=7!."
            )
        return remarks

    def _faces(self) -> range:
        cursor, at = self._cursor, self._cursor.at
        if cursor.take("f"):
            return FUDGE
        sides = 100 if cursor.take("%") else cursor.take_number()
        if sides is None:
            cursor.expected("the number of sides, % or F")
        if not 1 <= sides <= MAX_SIDES:
            cursor.refuse(at, f"the number of sides must be from 1 to {MAX_SIDES:,}.")
        return range(1, sides + 1)

    def _modifier(self) -> bool:
        cursor, pool, at = self._cursor, self.pool, self._cursor.at
        if word := cursor.take("ro", "r"):
            self._only_once("reroll", at, "Name several faces with a comparison, as in r<3.")
            pool.rerolled, pool.rerolls_once = self._trigger(pool.faces[:1]), word == "ro"
        elif word := cursor.take("!!", "!"):
            self._only_once("explosion", at, "Name several faces with a comparison, as in !>=5.")
            self._explodes_by_comparison = cursor.next in COMPARISONS
            pool.exploding, pool.compounds = self._trigger(pool.faces[-1:]), word == "!!"
        elif word := cursor.take(*SELECTIONS):
            self._selection(word, at)
        elif cursor.take("k"):
            self._selection("kh", at)
        elif cursor.take("d"):
            if cursor.text[at - 1].isspace() or not cursor.next.isdigit():  # as in "8d6 d4"
                cursor.refuse(at, "this d is unclear. Write dl1 to drop a die, or + to add dice.")
            self._selection("dl", at)
        elif cursor.next in COMPARISONS:
            self._only_once("count of successes", at, "Remove one of the comparisons.")
            pool.successes = self._comparison()
            self._check_some(pool.successes, at)
        else:
            return False
        return True

    def _only_once(self, kind: str, at: int, advice: str) -> None:
        if kind in self._places:
            self._cursor.refuse(at, f"these dice have one {kind} already. {advice}")
        self._places[kind] = at

    def _selection(self, word: str, at: int) -> None:
        cursor, pool = self._cursor, self.pool
        if not (word == "dh" and pool.drop_lowest) and not (word == "dl" and pool.drop_highest):
            self._only_once("keep or drop", at, "Only dh and dl go together, as in 5d6dh1dl1.")
        if getattr(pool, SELECTIONS[word]):
            cursor.refuse(at, f"these dice have {word} already. Write one, with the whole number.")
        number = cursor.take_number()
        if number is not None and not 1 <= number <= MAX_SORTED:
            cursor.refuse(at, f"{word} takes a number of dice from 1 to {MAX_SORTED:,}.")
        setattr(pool, SELECTIONS[word], number or 1)

    def _trigger(self, unless_given: range) -> range:
        """The faces that a reroll or an explosion is for."""
        cursor, at = self._cursor, self._cursor.at
        if cursor.next == "-" and self.pool.faces == FUDGE:
            cursor.refuse(
                at, "this minus is unclear. Write =-1 for the face, or (dFr)-1 to subtract."
            )
        if cursor.next in COMPARISONS:
            named = self._comparison()
        elif (face := cursor.take_number()) is not None:
            named = range(face, face + 1)
        else:
            return unless_given
        if not (faces := overlap(named, self.pool.faces)):
            cursor.refuse(at, f"no face matches this: the die has {self._span()}.")
        return faces

    def _comparison(self) -> range:
        cursor = self._cursor
        sign = cursor.take(*COMPARISONS)
        if sign in ("<", ">"):
            self._strict[list(self._places)[-1]] = sign
        is_negative, number = cursor.take("-"), cursor.take_number()
        if number is None:
            cursor.expected(f"a number after {sign}")
        number = -number if is_negative else number
        first = ANY_VALUE.start if "<" in sign else number + (sign == ">")
        stop = ANY_VALUE.stop if ">" in sign else number + (sign != "<")
        return overlap(range(first, stop), ANY_VALUE)

    def _check_it_ends(self) -> None:
        cursor, pool = self._cursor, self.pool
        if pool.rerolled == pool.faces and not pool.rerolls_once:
            cursor.refuse(
                self._places["reroll"],
                "this would never end, as every face is rerolled. Reroll fewer faces, or use ro.",
            )
        if pool.explosion_chance == 1:
            cursor.refuse(
                self._places["explosion"],
                "this would never end, as every die explodes. Leave a face that does not.",
            )

    def _check_selection(self) -> None:
        cursor, pool = self._cursor, self.pool
        if not pool.is_sorted:
            return
        at = self._places["keep or drop"]
        if pool.drop_highest + pool.drop_lowest >= pool.count:
            cursor.refuse(at, f"this drops every die of {pool.count}. Drop fewer, or roll more.")
        if pool.keep_highest + pool.keep_lowest > pool.count and not pool.grows:
            cursor.refuse(at, f"this keeps more dice than the {pool.count} rolled. Keep fewer.")
        if pool.mean_dice > MAX_SORTED:
            cursor.refuse(
                at,
                f"this chooses among {round(pool.mean_dice):,} dice, and the limit is "
                f"{MAX_SORTED:,}. Roll fewer.",
            )

    def _check_successes(self) -> None:
        pool = self.pool
        if pool.successes and not pool.compounds:
            self._check_some(
                overlap(pool.successes, pool.faces), self._places["count of successes"]
            )

    def _check_some(self, successes: range, at: int) -> None:
        """2d6>=7 would be 0 in every round, which is not what its writer wants to know."""
        if not successes:
            self._cursor.refuse(
                at,
                f"a comparison tests each die, not the sum, and no face of {self._span()} passes. "
                "For the chance of a sum, leave it out and read the column at_least.",
            )

    def _span(self) -> str:
        return f"{self.pool.faces[0]} to {self.pool.faces[-1]}"
