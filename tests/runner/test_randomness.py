import runpy

import pytest

from support import ROOT


@pytest.fixture(scope="module")
def battery():
    return runpy.run_path(str(ROOT / "benchmarks" / "battery.py"), run_name="battery")


def failures(battery, lab, **options):
    return {
        name
        for name, p in battery["p_values"](lab, 2_000_000, **options)
        if not p > battery["SUSPICIOUS"]
    }


def test_the_streams_pass_the_battery(battery, lab):
    assert failures(battery, lab) == set()


def test_the_battery_fails_a_slightly_loaded_die(battery, lab):
    assert {"die", "pair"} <= failures(battery, lab, bias=0.003)
