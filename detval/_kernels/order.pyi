import numpy as np

def group_rows(
    groups: np.ndarray, count: int, rows: np.ndarray | None = ..., threads: int = ...
) -> tuple[np.ndarray, np.ndarray]: ...

class Ranker:
    def __init__(
        self,
        grouped: np.ndarray,
        class_starts: np.ndarray,
        scores: np.ndarray,
        images: np.ndarray,
        class_cells: np.ndarray,
        cell_images: np.ndarray,
        rows: np.ndarray,
        ranks: np.ndarray,
        by_cell: np.ndarray,
        cell_spans: np.ndarray,
    ) -> None: ...
    def rank(self, first: int, stop: int, band: int, bands: int) -> np.ndarray: ...

class ClaimSorter:
    def __init__(self, positions: int) -> None: ...
    def count(self, claims: np.ndarray) -> None: ...
    def start(self, positions: np.ndarray) -> np.ndarray: ...
    def place(self, claims: np.ndarray, ordered: np.ndarray) -> None: ...
