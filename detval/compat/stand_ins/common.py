"""What the stand-ins share."""

from typing import Any, NoReturn

from detval.compat import cocoeval
from detval.compat.catalogue import stored_in
from detval.compat.stored import StoredGroundTruth
from detval.compat.summary import Line


def refuse(package: str, what: str) -> NoReturn:
    raise NotImplementedError(
        f"detval's stand-in for {package} does not have {what}; to use the package itself, leave "
        "it out with install(keep=...) or --keep"
    )


def refuse_own(owner: "Named", *names: str) -> None:
    """The original would heed these if a client defined them."""
    for name in names:
        if hasattr(owner, name):
            refuse(owner._package, f"a use for the {name} that has been defined")


def alias(name: str) -> Any:
    """Another name for an attribute."""
    return property(lambda self: getattr(self, name), lambda self, own: setattr(self, name, own))


def by_frequency(coco: Any, class_ids: list[Any]) -> dict[str, tuple[int, ...]]:
    """The indices of the rare, the common and the frequent among these classes."""
    if isinstance(stored := stored_in(coco), StoredGroundTruth):
        listed = stored.catalogue.categories
        letters = dict(zip(listed.ids.tolist(), listed.attribute("frequency"), strict=True))
    else:
        letters = {id_: category.get("frequency") for id_, category in coco.cats.items()}
    own = [letters.get(id_) for id_ in class_ids]
    return {key: tuple(at for at, letter in enumerate(own) if letter == key) for key in "rcf"}


def frequency_remark(name: str, line: Line) -> str:
    """For a line of LVIS's summary, whose name ends in its classes' letter if it is not for all."""
    return f"catIds={'all' if line.classes is None else name[-1]:>3}"


class Named:
    """Says whose name it is that a stand-in lacks."""

    _package: str

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"detval's stand-in for {self._package}'s {type(self).__name__} has no {name!r}"
        )


class OwnRules(Named, cocoeval.COCOeval):
    """An evaluator whose rules the steps on dicts, which are pycocotools', do not know."""

    def _fill_cells(self) -> None:
        if self._settings().protocol.name != "coco":
            refuse(self._package, "steps that can be called or replaced under these rules")
        super()._fill_cells()
