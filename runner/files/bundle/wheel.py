"""This copy of rollbook as a wheel. No index has it, and its name there might be a stranger's."""

import base64
import hashlib
import importlib.metadata
import importlib.util
import io
import zipfile
from pathlib import Path

from rollbook.version import __version__

WHEEL = f"rollbook-{__version__}-py3-none-any.whl"

_PACKAGES = ("rollbook", "rollbook.db", "rollbook.experiments")  # in a checkout, they lie apart
_KINDS = {".py", ".typed", ".mako", ".sql", ".html", ".css", ".js"}
_FIELDS = (
    "Metadata-Version",
    "Name",
    "Summary",
    "Requires-Python",
    "Requires-Dist",
    "Provides-Extra",
)
_TAGS = "Wheel-Version: 1.0\nGenerator: rollbook\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel() -> bytes:
    files = {}
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for path in sorted(path for path in folder.rglob("*") if path.suffix in _KINDS):
            name = Path(*package.split("."), path.relative_to(folder)).as_posix()
            files[name] = path.read_bytes()
    found, about = importlib.metadata.distribution("rollbook"), f"rollbook-{__version__}.dist-info"
    fields = [(name, value) for name in _FIELDS for value in found.metadata.get_all(name, ())]
    texts = {
        "METADATA": "".join(f"{n}: {value}\n" for n, value in [*fields, ("Version", __version__)]),
        "WHEEL": _TAGS,
        "entry_points.txt": found.read_text("entry_points.txt") or "",
    }
    files |= {f"{about}/{name}": text.encode() for name, text in texts.items()}
    record = [f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(entry(name), data)
    return packed.getvalue()


def entry(name: str) -> zipfile.ZipInfo:
    """It tells nothing of when or by whom it was made."""
    info = zipfile.ZipInfo(name)
    info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return info


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
