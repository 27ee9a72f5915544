"""A cell's tallies after a merge, made from those that the files hold wherever that is possible."""

from dataclasses import dataclass, field

from rollbook.rounds import ranges
from rollbook.rounds.tally import Tallies, add_tallies


@dataclass
class PartialTallies:
    """The tallies of some of a cell's rounds. They can be added to, and never taken from."""

    spans: list[range] = field(default_factory=list)
    tallies: Tallies = field(default_factory=dict)

    def offer(self, spans: list[range], tallies: Tallies) -> None:
        """Takes them if they cover all that it has, or none of it."""
        others = ranges.subtract(self.spans, spans)
        if not others:
            self.spans, self.tallies = spans, tallies
        elif others == self.spans:
            self.spans = ranges.union([*self.spans, *spans])
            self.tallies = add_tallies(self.tallies, tallies)
