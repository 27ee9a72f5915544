from hypothesis import given
from hypothesis import strategies as st

from rollbook.rounds import ranges

SPANS = st.lists(st.builds(range, st.integers(0, 30), st.integers(0, 30)), max_size=5)


@given(SPANS, SPANS)
def test_work_to_do_is_what_is_wanted_less_what_is_stored(wanted, stored):
    left = [number for span in ranges.subtract(wanted, stored) for number in span]
    assert left == sorted(set().union(*wanted) - set().union(*stored))
