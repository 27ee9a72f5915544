"""A method's copy of the data still holds the very constants that the method knows."""

import sys
import types

from rollbook.play.copying import constants_of

STUDY = """
    import dataclasses, numpy as np, rollbook

    @dataclasses.dataclass
    class Arm:
        shift: float

    class State:
        SICK = object()

    class World:
        day = 0

    ARMS, WORLD, TOTALS, DEAD = [Arm(1), Arm(0)], World(), [0], "very dead"

    @rollbook.experiment
    def sample(rng):
        return [ARMS[0], State.SICK, DEAD, np.nan], WORLD, TOTALS

    def is_treated(arm):
        return arm is ARMS[0]

    @sample.method
    def knows(data):
        arm, state, word, number = data[0]
        return is_treated(arm) and state is State.SICK and word is DEAD and number is np.nan

    @sample.method
    def alters(data):
        data[0][0].shift += 1
        data[1].day += 1
        data[2][0] += 1
        return (data[0][0].shift, data[1].day, data[2][0], TOTALS[0]) == (2, 1, 1, 0)
"""


def test_a_method_reaches_constants_through_closures_and_helper_modules(tmp_path, monkeypatch):
    helper = types.ModuleType("arms")
    vars(helper).update(__file__=str(tmp_path / "arms.py"), TREATED=object(), OTHER=object())
    monkeypatch.setitem(sys.modules, "arms", helper)
    held = object()

    def method(data):
        import arms

        return [arm is arms.TREATED or arm is held for arm in data]

    constants = constants_of(method, []).values()
    assert helper.TREATED in constants and held in constants and helper.OTHER not in constants


def test_constants_keep_their_identity_and_the_rest_is_copied(cli):
    cli.write("study.py", STUDY)
    assert [row["mean"] for row in cli.json("run study.py --rounds 5 --jobs 1")] == [1, 1]
