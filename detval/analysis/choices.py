"""What a user names -> places in the scene: a class, or a score cut for each class."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval.analysis.thresholds import Thresholds
from detval.data import Categories
from detval.errors import InputError, counted, more_like_it, show
from detval.ids import Ids
from detval.metrics.arguments import number

_SEVERAL = -1


class ClassIndex:
    """Finds a class by its id as written, or else by its name, or else by another spelling."""

    def __init__(self, categories: Categories) -> None:
        self.categories = categories
        self._places: dict[Any, int] = {}
        for place, name in enumerate(categories.names):
            if name:
                self._places[name] = _SEVERAL if name in self._places else place
        self._places.update((id_, place) for place, id_ in enumerate(categories.ids.tolist()))

    def place(self, category: Any) -> int:
        try:
            key = to_id(category)
        except BadValue:
            raise InputError(f"a category is an id or a name, not {show(category)}") from None
        place = self._places.get(key)
        if place == _SEVERAL:
            raise InputError(f"several categories are named {show(key)}; give the id instead")
        if place is None:
            place = int(self.categories.ids.find(Ids.of([key]))[0])
        if place < 0:
            raise InputError(
                f"the result has no category {show(key)}; give one of the ids "
                f"{show(self.categories.ids.tolist())} or names {show(self.categories.labels())}"
            )
        return place

    def cuts(self, score: Any, needed: np.ndarray) -> np.ndarray:
        """float64 [K], from None (keep all), a number, a number for each class, or a mapping.

        A mapping must cover the classes that are `needed`. In it or in a list, None keeps nothing.
        """
        if isinstance(score, Thresholds):
            raise InputError(
                f"score takes the cuts alone; give thresholds.score, and iou={score.iou:g}"
            )
        count = len(needed)
        # A pandas Series is a mapping, unless its index only counts the rows.
        is_indexed = hasattr(score, "keys") and list(score.keys()) != list(range(count))
        if isinstance(score, Mapping) or is_indexed:
            return self._mapped_cuts(score, needed)
        if not isinstance(score, list | tuple) and np.ndim(score) == 0:
            return np.full(count, -math.inf if score is None else number("score", score))
        if len(score) != count:
            raise InputError(
                f"score has {counted(len(score), 'entry')}, but the result has "
                f"{counted(count, 'class')}; give one number, one for each of category_ids, or a "
                "mapping from ids or names"
            )
        return np.array([_cut(f"score[{place}]", cut) for place, cut in enumerate(score)])

    def _places_of(self, keys: list[Any]) -> list[int]:
        """JSON turns ids into text, which may also be the names of other classes."""
        spelled = {str(id_): place for place, id_ in enumerate(self.categories.ids.tolist())}
        if len(spelled) < len(self.categories.ids) or set(keys) != set(spelled):
            return [self.place(key) for key in keys]
        by_id = [spelled[key] for key in keys]
        if all(key in self._places for key in keys) and by_id != [self._places[k] for k in keys]:
            raise InputError(
                f"the keys of score, {show(keys)}, are both the ids and in another order the names "
                "of the classes; give a list with one cut for each class, in the order of the ids"
            )
        return by_id

    def _mapped_cuts(self, given: Mapping[Any, Any], needed: np.ndarray) -> np.ndarray:
        cuts = np.full(len(needed), math.nan)
        pairs = list(given.items())
        places = self._places_of([category for category, _ in pairs])
        for place, (category, cut) in zip(places, pairs, strict=True):
            if not math.isnan(cuts[place]):
                raise InputError(f"score has category {show(category)} twice; give it one cut")
            cuts[place] = _cut(f"the score of category {show(category)}", cut)
        if len(lacking := np.flatnonzero(np.isnan(cuts) & needed)):
            raise InputError(
                f"score has no cut for category {show(self.categories.labels()[lacking[0]])}"
                f"{more_like_it(len(lacking))}; give one for each class that has detections"
            )
        return np.where(np.isnan(cuts), math.inf, cuts)


def _cut(name: str, given: Any) -> float:
    return math.inf if given is None else number(name, given)
