import socket

import pytest

from rollbook.web.hosts import is_loopback, is_trusted, page_address


@pytest.mark.parametrize(
    ("header", "when_local", "when_shared"),
    [
        ("127.0.0.1:8765", True, True),
        ("LOCALHOST", True, True),
        ("[::1]:80", True, True),
        ("192.0.2.7:8765", False, True),
        ("classroom:8765", False, True),
        ("classroom.example", False, False),
        ("localhost.example", False, False),
        ("127.0.0.1.example", False, False),
        ("[", False, False),
        ("", False, False),
    ],
)
def test_only_this_machines_names_are_answered(monkeypatch, header, when_local, when_shared):
    monkeypatch.setattr(socket, "gethostname", lambda: "Classroom")
    assert is_trusted(header, "127.0.0.1") == when_local
    assert is_trusted(header, "0.0.0.0") == when_shared


def test_a_shared_server_gives_an_address_that_others_can_use(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "classroom")
    assert not is_loopback("0.0.0.0")
    assert page_address("0.0.0.0", 80) == "http://classroom:80/"
    assert page_address("::1", 80) == "http://[::1]:80/"
