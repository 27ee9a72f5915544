"""Whether another machine's Python would play the same rounds as this one."""

import importlib.metadata
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rollbook.code.loading import load_installed
from rollbook.code.shipping import Package

_ALWAYS = {"rollbook", "numpy"}


@dataclass(frozen=True)
class Needs:
    versions: dict[str, str]
    installed: str  # an entry point, with its rules version
    rules: int | None

    @classmethod
    def of(cls, package: Package) -> Self:
        names = _ALWAYS | ({"numba"} if package.compiled else set())
        if others := package.imports - names:
            providers = importlib.metadata.packages_distributions()
            names |= {name for module in others for name in providers.get(module, ())}
        return cls(_versions(sorted(names)), package.installed, package.version)


def shortfall(needs: Needs) -> str:
    """How this process differs. Empty if it is fit."""
    here = _versions(needs.versions.keys() - {"python"})
    faults = [
        f"{name} {here[name]}, not {version}" if here[name] else f"no {name}"
        for name, version in needs.versions.items()
        if here[name] != version
    ]
    if needs.installed and not faults:
        experiment = load_installed(needs.installed)
        if experiment is None or experiment.version != needs.rules:
            faults.append(f"no {needs.installed} at rules version {needs.rules}")
    return " and ".join(faults)


def _versions(names: Iterable[str]) -> dict[str, str]:
    versions = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for name in names:
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            versions[name] = ""
    if versions["numpy"] != np.__version__:  # upgraded since this process began, or shadowed
        versions["numpy"] = f"{np.__version__} loaded and {versions['numpy']} installed"
    return versions
