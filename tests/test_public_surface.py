import surface
from support import ROOT

PINNED = ROOT / "tests" / "public_surface.txt"


def test_nothing_that_was_offered_is_gone_and_nothing_is_offered_by_accident():
    pinned, offered = set(PINNED.read_text().splitlines()), set(surface.everything())
    assert pinned - offered == set(), "programs rely on these, so they must stay"
    assert offered - pinned == set(), f"if these are meant to last, add them to {PINNED.name}"
