"""What a user names -> indices in the dataset: a class, or a threshold for each class."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval.analysis.thresholds import Thresholds
from detval.core.annotations import Categories
from detval.core.ids import Ids
from detval.errors import InputError
from detval.utils.text import counted, more_like_it, show
from detval.utils.validation import number

_SEVERAL = -1


class ClassLookup:
    """Finds a class by its id as written, or else by its name, or else by another spelling."""

    def __init__(self, categories: Categories) -> None:
        self.categories = categories
        self._indices: dict[Any, int] = {}
        for index, name in enumerate(categories.names):
            if name:
                self._indices[name] = _SEVERAL if name in self._indices else index
        self._indices.update((id_, index) for index, id_ in enumerate(categories.ids.tolist()))

    def index(self, category: Any) -> int:
        try:
            key = to_id(category)
        except BadValue:
            raise InputError(f"a category is an id or a name, not {show(category)}") from None
        index = self._indices.get(key)
        if index == _SEVERAL:
            raise InputError(f"several categories are named {show(key)}; give the id instead")
        if index is None:
            index = int(self.categories.ids.find(Ids.of([key]))[0])
        if index < 0:
            raise InputError(
                f"the result has no category {show(key)}; give one of the ids "
                f"{show(self.categories.ids.tolist())} or names {show(self.categories.labels())}"
            )
        return index

    def min_scores(self, score: Any, needed: np.ndarray) -> np.ndarray:
        """float64 [K], from None (keep all), a number, a number for each class, or a mapping.

        A mapping must cover the classes that are `needed`. In it or in a list, None keeps nothing.
        """
        if isinstance(score, Thresholds):
            raise InputError(
                f"score takes the thresholds alone; give thresholds.score, and iou={score.iou:g}"
            )
        count = len(needed)
        # A pandas Series is a mapping, unless its index only counts the rows.
        is_indexed = hasattr(score, "keys") and list(score.keys()) != list(range(count))
        if isinstance(score, Mapping) or is_indexed:
            return self._mapped_min_scores(score, needed)
        if not isinstance(score, list | tuple) and np.ndim(score) == 0:
            return np.full(count, -math.inf if score is None else number("score", score))
        if len(score) != count:
            raise InputError(
                f"score has {counted(len(score), 'entry')}, but the result has "
                f"{counted(count, 'class')}; give one number, one for each of category_ids, or a "
                "mapping from ids or names"
            )
        return np.array(
            [_min_score(f"score[{index}]", min_score) for index, min_score in enumerate(score)]
        )

    def _indices_of(self, keys: list[Any]) -> list[int]:
        """JSON turns ids into text, which may also be the names of other classes."""
        spelled = {str(id_): index for index, id_ in enumerate(self.categories.ids.tolist())}
        if len(spelled) < len(self.categories.ids) or set(keys) != set(spelled):
            return [self.index(key) for key in keys]
        by_id = [spelled[key] for key in keys]
        if all(key in self._indices for key in keys) and by_id != [self._indices[k] for k in keys]:
            raise InputError(
                f"the keys of score, {show(keys)}, are both the ids and in another order the names "
                "of the classes; give a list of thresholds, in the order of the ids"
            )
        return by_id

    def _mapped_min_scores(self, given: Mapping[Any, Any], needed: np.ndarray) -> np.ndarray:
        min_scores = np.full(len(needed), math.nan)
        pairs = list(given.items())
        indices = self._indices_of([category for category, _ in pairs])
        for index, (category, min_score) in zip(indices, pairs, strict=True):
            if not math.isnan(min_scores[index]):
                raise InputError(
                    f"score has category {show(category)} twice; give it one threshold"
                )
            min_scores[index] = _min_score(f"the score of category {show(category)}", min_score)
        if len(lacking := np.flatnonzero(np.isnan(min_scores) & needed)):
            raise InputError(
                f"score has no threshold for category {show(self.categories.labels()[lacking[0]])}"
                f"{more_like_it(len(lacking))}; give one for each class that has detections"
            )
        return np.where(np.isnan(min_scores), math.inf, min_scores)


def _min_score(name: str, given: Any) -> float:
    return math.inf if given is None else number(name, given)
