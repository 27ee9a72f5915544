import os

import numba
import platformdirs

from rollbook.play.compiled import cache


def test_the_folder_is_the_system_s_unless_another_is_chosen(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.setenv("ROLLBOOK_CACHE", str(tmp_path / "chosen"))
    assert cache.cache_folder() == tmp_path / "chosen"
    monkeypatch.delenv("ROLLBOOK_CACHE")
    assert cache.cache_folder() == platformdirs.user_cache_path("rollbook", False).resolve()


def test_a_process_loads_the_same_machine_code_once():
    def function():
        return cache.CachedDriver("def drive(x): return -x", {}, [], (numba.int64,)).function

    assert function() is function() and function()(3) == -3


def test_compiling_prunes_what_was_used_longest_ago_and_nothing_else(tmp_path, monkeypatch):
    def driver(number):
        return cache.CachedDriver(f"def drive(x): return x + {number}", {}, [], (numba.int64,))

    def size():
        return sum(file.stat().st_size for file in tmp_path.rglob("driver_*.*"))

    monkeypatch.setenv("ROLLBOOK_CACHE", str(tmp_path))
    assert [driver(number).function(1) for number in (1, 2)] == [2, 3]
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", size() * 1.25)
    (tmp_path / "driver_notes.py").touch()
    for file in tmp_path.rglob("*.*"):
        os.utime(file, (0, 0))
    assert driver(1).function(1) == 2 and driver(3).function(1) == 4
    assert [driver(number).is_on_disk for number in (1, 2, 3)] == [True, False, True]
    assert size() <= cache.MAX_CACHE_BYTES and (tmp_path / "driver_notes.py").exists()
    assert driver(2).function(1) == 3
