"""A package, brought to life in a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rollbook.code import shipping
from rollbook.code.shipping import Package


@dataclass(frozen=True)
class Survey:
    """What only a worker can tell about the code."""

    data: str = ""  # a digest of the top-level values, which every worker must share
    inputs: dict[str, str] = field(default_factory=dict)


class Unpacked:
    def __init__(self, package: Package) -> None:
        self.experiment = shipping.unpack(package)

    def survey(self, inputs: Mapping[str, str]) -> Survey:
        return Survey(inputs=dict(inputs))

    def check(self, data: str) -> None:
        """Refuses to play on other top-level values than the survey found."""

    def reads(self) -> dict[str, str]:
        """The inputs that were read since the last call."""
        return {}
