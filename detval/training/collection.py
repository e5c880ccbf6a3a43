"""The batches so far, and which of their images count."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from detval.core.ids import Id, Ids
from detval.errors import Findings, InputError
from detval.training.batches import Batch, Contents, Rows, concatenate
from detval.training.foreign import mixed_formats
from detval.utils.text import counted, more_like_it, show

_PASS_IDS = "give each image an 'image_id'"


class Collection:
    """Whatever is refused leaves it as it was."""

    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self._homes: dict[str, Batch] = {}  # by the id as text, since 7 and "7" are one image
        self._formats: dict[str, str | None] = {}  # of each side that has had rows
        # For images without ids:
        self._is_merged = False
        self._padding = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _formats=_with_formats_of(state["batches"], {}))

    def add(self, *batches: Batch) -> None:
        filled = [batch for batch in batches if batch.predictions.counts]
        for batch in filled:
            first = (self.batches or filled)[0]
            if (batch.ids is None) != (first.ids is None):
                raise InputError(f"some images have ids and others do not; {_PASS_IDS}, or none")
            if (batch.tabled is None) != (first.tabled is None):
                raise InputError("some batches are tables and others dicts; give all in one way")
        formats = _with_formats_of(filled, self._formats)
        homes: dict[str, Batch] = {}
        for batch in filled:
            if batch.ids is not None and batch.targets is not None and not batch.is_partial:
                self._check_repeats(batch, homes)
        self._homes.update(homes)
        self.batches += filled
        self._formats = formats

    def _check_repeats(self, batch: Batch, homes: dict[str, Batch]) -> None:
        own = dict.fromkeys(map(str, batch.ids or ()), batch)
        is_new = self._homes.keys().isdisjoint(own) and homes.keys().isdisjoint(own)
        if not is_new or len(own) < batch.image_count:
            indexed: dict[int, tuple[Contents, dict[str, int]]] = {}

            def index(home: Batch) -> tuple[Contents, dict[str, int]]:
                if id(home) not in indexed:
                    indices = {str(id_): at for at, id_ in enumerate(home.ids or ())}
                    indexed[id(home)] = Contents(home), indices
                return indexed[id(home)]

            for at, image_id in enumerate(batch.ids or ()):
                home = self._homes.get(key := str(image_id)) or homes.get(key, batch)
                contents, indices = index(home)
                if home is batch and indices[key] == at:
                    continue
                if contents.targets(indices[key]) != index(batch)[0].targets(at):
                    raise InputError(
                        f"image_id {show(image_id)} came twice with different targets; give each "
                        "image an id of its own, and call reset() between epochs"
                    )
        homes.update(own)

    def merge(self, others: Sequence["Collection"]) -> None:
        parts = [part for part in (self, *others) if part.batches]
        is_merged = len(parts) > 1 or any(part._is_merged for part in parts)
        self.add(*(batch for other in others for batch in other.batches))
        self._is_merged = is_merged

    def packed(self) -> "Collection":
        """The same images in one batch, to be sent to other ranks, which only merge it."""
        packed = Collection()
        packed.batches = [concatenate(self.batches)] if self.batches else []
        packed._is_merged = self._is_merged
        return packed

    @classmethod
    def of_ranks(cls, ranks: Sequence["Collection"]) -> "Collection":
        """From each rank's `packed()`."""
        whole = cls()
        whole.merge(ranks)
        if len(whole.batches) > 1 and whole.batches[0].ids is None:
            # A DistributedSampler deals the images out in turn, so this is the data set's order.
            counts = [batch.image_count for batch in whole.batches]
            turns = np.concatenate([np.arange(count) for count in counts])
            order = np.argsort(turns, kind="stable").tolist()
            joined = concatenate(whole.batches)
            if counts == counts[:1] * len(ranks):
                whole._padding = _count_padding(joined, order, len(ranks))
            whole.batches = [joined.take(order[: len(order) - whole._padding])]
        return whole

    def distinct_images(self, empty: Batch, findings: Findings, threads: int) -> tuple[Batch, Ids]:
        """Each image once, and its id. Images without ids are numbered from 0."""
        batch = concatenate(self.batches or [empty], threads)
        if batch.ids is None:
            self._warn_of_lookalikes(batch, findings)
            return batch, Ids(np.arange(batch.image_count, dtype=np.int64))
        if batch.tabled:
            from detval.training.tables import linked_ids

            batch = batch._replace(ids=linked_ids(batch))
        if len(self._homes or set(map(str, batch.ids or ()))) < batch.image_count:
            whole = _with_parts_joined if batch.is_partial else _without_repeats
            batch = whole(batch, _copies(batch.ids or []), findings)
        return batch, Ids.of(batch.ids or ())

    def _warn_of_lookalikes(self, batch: Batch, findings: Findings) -> None:
        if self._padding:
            findings.warn(
                "padding",
                f"the last {counted(self._padding, 'image')} of all ranks equal the first, as when "
                f"a DistributedSampler pads, so they count once; {_PASS_IDS} to leave no doubt",
            )
        if not self._is_merged:
            return
        assert batch.targets is not None
        contents, counts = Contents(batch), batch.targets.counts
        looks = [
            contents.targets(image)[0] if count else contents.predictions(image)
            for image, count in enumerate(counts)
        ]
        looks = list(filter(None, looks))
        if repeats := len(looks) - len(set(looks)):
            findings.warn(
                "possible repeats",
                f"{counted(repeats, 'image')} of the merged evaluators or ranks may be repeats, "
                f"having the same boxes as another, but without ids all count; {_PASS_IDS}",
            )


def _with_formats_of(
    batches: Sequence[Batch], known: dict[str, str | None]
) -> dict[str, str | None]:
    """A side's boxes are converted all at once, so they have one format."""
    formats = known.copy()
    for batch in batches:
        for side, rows in (("predictions", batch.predictions), ("targets", batch.targets)):
            if (
                rows
                and len(rows.labels)
                and formats.setdefault(side, rows.box_format) != rows.box_format
            ):
                raise mixed_formats(side)
    return formats


def _count_padding(batch: Batch, order: list[int], ranks: int) -> int:
    """A DistributedSampler fills up its last round by starting over."""
    contents = Contents(batch)

    @cache
    def look(image: int) -> tuple[Any, ...]:
        return contents.targets(image), contents.predictions(image)

    for count in range(ranks - 1, 0, -1):
        tail = list(map(look, order[-count:]))
        if tail == list(map(look, order[:count])):
            # Images with nothing in them are all alike, and change no score.
            return count if any(targets[0] or found for targets, found in tail) else 0
    return 0


def _copies(ids: list[Id]) -> list[list[int]]:
    """For each distinct id, the images that have it."""
    copies = defaultdict(list)
    for image, image_id in enumerate(ids):
        copies[str(image_id)].append(image)
    return list(copies.values())


def _with_parts_joined(batch: Batch, copies: list[list[int]], findings: Findings) -> Batch:
    """An image has the rows of all its parts, in their order. Equal parts count once."""

    def joined(rows: Rows, look: Callable[[int], Any]) -> Rows:
        kept = [
            own if len(own) == 1 else [*{look(at): at for at in own}.values()] for own in copies
        ]
        counts = [sum(rows.counts[at] for at in own) for own in kept]
        return rows.take([at for own in kept for at in own])._replace(counts=counts)

    contents = Contents(batch)
    return batch.take([own[0] for own in copies])._replace(
        predictions=joined(batch.predictions, contents.predictions),
        targets=batch.targets and joined(batch.targets, contents.targets),
    )


def _without_repeats(batch: Batch, copies: list[list[int]], findings: Findings) -> Batch:
    contents, ids, kept, disputed = Contents(batch), batch.ids or [], [], []
    for images in copies:
        if len(images) > 1:
            versions = {contents.predictions(image): image for image in images}
            # Chosen by content, which does not depend on the order of arrival.
            images = [versions[min(versions)]]
            disputed += images * (len(versions) > 1)
        kept += images
    if disputed:
        findings.warn(
            "repeated image",
            f"image {show(min((ids[image] for image in disputed), key=str))}"
            f"{more_like_it(len(disputed))} came more than once with different predictions, and "
            "only one set counts; call reset() between epochs, and give all of an image's "
            "predictions in one dict",
        )
    return batch.take(kept)
