import contextlib

import pytest

import rollbook
from rollbook.text import decoded

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["x,y\n1,2\n", "x,y\nCafé,1\n", "t,x\n±,1\n°,2\n", "t\n€ 5 \u2013 “a”\n", "name\nÅ\n"]
WESTERN += ["x,t\n" + "1,a\n" * 60_000 + "2,é\n", "x,y\r\n" + "1.5,2\r\n" * 500, "total\nµ\n"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_text_comes_back_from_each_usual_encoding(encoding):
    others = ["μ,σ²\n1,2\n", "t,x\n日本語,1\nĐường,2\n", "x\n" + "\u22122\n" * 9]
    for text in WESTERN + (others if encoding in UNICODE else []):
        assert decoded(text.encode(encoding))[0] == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_too_short_to_tell_is_read_rightly_or_refused(encoding):
    for text in ("x\n1\n", "y\n≥\n", "±\n17", "x\n1\n2\n"):
        with contextlib.suppress(rollbook.InputError):
            assert decoded(text.encode(encoding))[0] == text
        assert decoded(text.encode(encoding), encoding)[0] == text


@pytest.mark.parametrize(
    "text", ["x,t\n1,\x1b[31m\n", "x,t\n1,é\x07\n", "BMI,x\né,2\n", "ID3\n1\n"]
)
def test_control_characters_and_a_header_like_a_file_s_signature_are_text(text):
    assert decoded(text.encode())[0] == text


def test_a_named_encoding_is_obeyed_or_refused():
    assert decoded("t\nŁódź\n".encode("cp1250"), "cp1250")[0] == "t\nŁódź\n"
    with pytest.raises(rollbook.InputError, match="not valid utf-8"):
        decoded(b"caf\xe9\n", "utf-8")
    for name in ("klingon", "zip", "rot13"):
        with pytest.raises(rollbook.InputError, match="there is no encoding"):
            decoded(b"x\n", name)


def test_a_binary_file_is_named():
    with pytest.raises(rollbook.InputError, match="binary file"):
        decoded(bytes([0, 1, 2, 0xD8, 0xD8, 3, 4]) * 99)
