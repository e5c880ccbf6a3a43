import numpy as np

def group_rows(
    groups: np.ndarray, count: int, rows: np.ndarray | None = ...
) -> tuple[np.ndarray, np.ndarray]: ...
def rank_classes(
    class_starts: np.ndarray,
    scores: np.ndarray,
    images: np.ndarray,
    class_cells: np.ndarray,
    cell_images: np.ndarray,
    rows: np.ndarray,
    ranks: np.ndarray,
    by_cell: np.ndarray,
    cell_spans: np.ndarray,
) -> np.ndarray: ...
def sort_claims(claims: np.ndarray, class_starts: np.ndarray, ordered: np.ndarray) -> None: ...
