"""Sets that iterate in a worker as they did in the caller, whatever their hashes are there."""

import enum
from collections.abc import Iterable, Iterator
from typing import Any

_SIMPLE = (type(None), int, float, str, bytes, enum.Enum)


class _KeepsOrder:
    order: list[Any]

    def __iter__(self) -> Iterator[Any]:
        held = set.__iter__(self) if isinstance(self, set) else frozenset.__iter__(self)  # type: ignore[arg-type]
        left = dict.fromkeys(held)
        yield from [item for item in self.order if left.pop(item, True) is None] + list(left)


class OrderedSet(_KeepsOrder, set[Any]):
    pass


class OrderedFrozenSet(_KeepsOrder, frozenset[Any]):
    pass


def can_keep_order(items: Iterable[Any]) -> bool:
    """Its items hold no way back to it, so it can be made from them in one step."""
    return all(
        can_keep_order(item) if type(item) is tuple else isinstance(item, _SIMPLE) for item in items
    )


def in_order(kind: type, items: list[Any]) -> Any:
    if list(plain := kind(items)) == items:
        return plain
    kept = OrderedSet(items) if kind is set else OrderedFrozenSet(items)
    kept.order = items
    return kept
