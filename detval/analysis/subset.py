"""The matches of some of the images. No match crosses an image, so none has to be made again."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval.core.matching import Lanes, Matches
from detval.core.ranking import Ranking, find_cells
from detval.core.selection import indices_of, keep_images
from detval.utils.validation import id_list


def _kept_before(kept: np.ndarray) -> np.ndarray:
    """The new index of each old one, and of the end."""
    before = np.zeros(len(kept) + 1, np.int64)
    np.cumsum(kept, out=before[1:])
    return before


def subset(matches: Matches, image_ids: Any) -> Matches:
    wanted = id_list("image_ids", image_ids)
    indices = indices_of("image_ids", wanted, matches.dataset.images.ids)
    dataset, old = keep_images(matches.dataset, indices), matches.ranking
    is_chosen = np.zeros(matches.dataset.image_count, bool)
    is_chosen[indices] = True

    kept = is_chosen.take(matches.ranked_images)
    positions, kept_by_cell = _kept_before(kept), kept.take(old.by_cell)
    ranking = Ranking(
        class_starts=positions[old.class_starts],
        rows=old.rows.compress(kept),
        ranks=old.ranks.compress(kept),
        by_cell=positions.take(old.by_cell.compress(kept_by_cell)).astype(np.int32),
        cell_spans=_kept_before(kept_by_cell)[old.cell_spans[is_chosen[matches.cells.images]]],
        tied_rows=old.tied_rows[dataset.detections.images[old.tied_rows] >= 0],
    )

    def narrowed(lanes: Lanes) -> Lanes:
        stays = kept[lanes.claims["position"]]
        claims = lanes.claims.compress(stays)
        claims["position"] = positions[claims["position"]]
        starts = _kept_before(stays)[lanes.claim_starts]
        counted = lanes.counted.compress(kept)
        return replace(lanes, claims=claims, claim_starts=starts, counted=counted)

    return Matches(
        dataset,
        matches.settings.changed(image_ids=wanted),
        find_cells(dataset.objects, dataset.image_count, dataset.class_count),
        ranking,
        tuple(map(narrowed, matches.passes)),
    )
