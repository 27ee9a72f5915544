"""Where a file really lies decides whether it is a library's, however its path is spelled."""

import pytest

from rollbook.code.own_code import is_library_file


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("site-packages/tool/core.py", True),
        ("site-packages/tool/", True),
        ("project/study.py", False),
        ("site-packages/../project/study.py", False),
        ("site-packages/linked/study.py", False),
        ("site-packages/linked.py", False),
        ("project/linked/core.py", True),
        ("project/vendored/core.py", True),
    ],
)
def test_links_and_dots_are_followed(tmp_path, path, expected):
    for folder in ("site-packages/tool", "project/vendored-1.dist-info"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/vendored-1.dist-info/RECORD").write_text("vendored/core.py,,\n")
    (tmp_path / "project/linked").symlink_to(tmp_path / "site-packages/tool")
    (tmp_path / "site-packages/linked").symlink_to(tmp_path / "project")
    (tmp_path / "site-packages/linked.py").symlink_to(tmp_path / "project/study.py")
    assert is_library_file(f"{tmp_path}/{path}") is expected
