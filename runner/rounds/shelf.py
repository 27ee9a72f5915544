"""The tallies of all a run's cells, in little memory however many there are."""

import pickle
from collections.abc import Iterator, Mapping

from rollbook.rounds.tally import Tallies, Tally

ROOM = 100_000  # tallies that stay as they are, at about 600 bytes each
_COUNTS_A_TALLY = 8  # which take as much room


class Shelf(dict[int, Tallies]):
    """By cell id. Once it is full, what is put on it is packed, to a quarter of the size."""

    _held = 0

    def put(self, cell_id: int, tallies: Tallies) -> None:
        if self._held <= ROOM and not self.get(cell_id):
            for tally in tallies.values():
                self._held += (tally.n > 0) + len(tally.counts or ()) // _COUNTS_A_TALLY
        self[cell_id] = tallies if self._held <= ROOM else Packed(tallies)


class Packed(Mapping[str, Tally]):
    __slots__ = ("_own",)

    def __init__(self, tallies: Tallies) -> None:
        self._own = {name: pickle.dumps(t.plain()) if t.n else t for name, t in tallies.items()}

    def __getitem__(self, name: str) -> Tally:
        found = self._own[name]
        return Tally.from_plain(*pickle.loads(found)) if isinstance(found, bytes) else found

    def __contains__(self, name: object) -> bool:
        return name in self._own

    def __iter__(self) -> Iterator[str]:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)
