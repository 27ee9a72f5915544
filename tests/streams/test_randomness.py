import runpy

import pytest

from support import ROOT


@pytest.fixture(scope="module")
def battery():
    return runpy.run_path(str(ROOT / "benchmarks" / "battery.py"), run_name="battery")


def test_the_streams_pass_the_battery(battery, lab):
    found = dict(battery["p_values"](lab, 2_000_000))
    assert len(found) == 16 and all(p > battery["SUSPICIOUS"] for p in found.values()), found


def test_the_battery_fails_a_slightly_loaded_die(battery, lab):
    name, p = next(battery["p_values"](lab, 2_000_000, bias=0.003))
    assert name == "die" and p < battery["SUSPICIOUS"]
