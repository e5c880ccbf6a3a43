from collections.abc import Callable
from typing import Any

OBJECTS: int
DETECTIONS: int

class Grid:
    run: Any
    occupied: bytearray
    range_count: int
    image_count: int
    def __init__(
        self, run: Any, occupied: bytearray, range_count: int, image_count: int
    ) -> None: ...
    def mark(
        self,
        side: int,
        images: bytes,
        classes: bytes,
        image_at: dict[Any, int],
        class_at: dict[Any, int],
    ) -> list[int]: ...
    def entries(self) -> list[Any]: ...

class Steps:
    def __init__(
        self,
        grid: Grid,
        state: dict[str, Any],
        image_at: dict[Any, int],
        class_at: dict[Any, int],
        ranges: list[Any],
    ) -> None: ...
    def overlaps_of(self, image_id: Any, class_id: Any, compute: Callable[[int], Any]) -> Any: ...
    def entry(self, image_id: Any, class_id: Any, bounds: Any, limit: Any) -> Any: ...

def plain(entry: Any) -> Any: ...
def find_columns(
    entries: list[Any], class_count: int, range_count: int
) -> list[tuple[Grid, int] | None] | None: ...
