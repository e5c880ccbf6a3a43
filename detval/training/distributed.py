"""Talks to the other ranks, if the user has started torch.distributed."""

import os
import sys
from collections.abc import Callable
from typing import Any

from detval.errors import InputError

# A forked child has its parent's process group but is no rank of it, and would wait forever.
_inherited_groups: list[Any] = []


def _world() -> Any:
    dist = sys.modules.get("torch.distributed")
    return dist.group.WORLD if dist and dist.is_available() and dist.is_initialized() else None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _inherited_groups.append(_world()))


def has_other_ranks(group: Any) -> bool:
    world = _world()
    if world is None or any(world is inherited for inherited in _inherited_groups):
        return False
    size = sys.modules["torch.distributed"].get_world_size(group)
    if size < 0:
        raise InputError("this process is not in the given group; pass its own, or sync=False")
    return size > 1


def all_gather(item: Any, group: Any) -> list[Any]:
    """Each rank's item. Under NCCL, torch sends it by way of the current CUDA device."""
    dist = sys.modules["torch.distributed"]
    items = [None] * dist.get_world_size(group)
    dist.all_gather_object(items, item, group=group)
    return items


def exchange(prepare: Callable[[], Any], gather: Callable[[Any], list[Any]]) -> list[Any]:
    """Each rank's `prepare()`. A rank where it fails still takes part, or the rest would wait."""
    try:
        item = prepare()
    except Exception as error:
        gather((None, repr(error)))
        raise
    items, failures = zip(*gather((item, None)), strict=True)
    for rank, failure in enumerate(failures):
        if failure:
            raise RuntimeError(f"rank {rank} could not send its images: {failure}")
    return list(items)
