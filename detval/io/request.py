"""What a format's reader is asked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from detval.errors import Findings, InputError
from detval.utils.progress import Progress
from detval.utils.text import show
from detval.utils.validation import as_list

if TYPE_CHECKING:
    from detval.io.columns import GroundTruth

Awaited = Callable[[], "GroundTruth | None"]  # may have to wait for its reader


class ReadOptions(NamedTuple):
    """What the files cannot show. Each is a keyword of the loaders and `evaluate`, and a flag."""

    format: str | None = None
    split: str | None = None
    images: Any = None
    names: Any = None
    columns: Sequence[str] | Mapping[str, Any] | None = None

    @classmethod
    def of(cls, format: Any, split: Any, images: Any, names: Any, columns: Any) -> "ReadOptions":
        if not (split is None or isinstance(split, str)):
            raise InputError(f"split must be a name such as 'val', not {show(split)}")
        if isinstance(columns, str):
            columns = columns.replace(",", " ").split()
        elif not (columns is None or isinstance(columns, Mapping)):
            columns = list(map(str, as_list(columns)))
        return cls(format, split, images, names, columns)


READ_HELP = {
    "format": "the name of the format, if it is not to be recognised",
    "split": "which part of a data set to read; by default val",
    "images": "the folder of the images, or a table of their file_name, width and height",
    "names": "the classes in order: a list, a mapping from labels, a names file or a data.yaml",
    "columns": "a title for each column where there is no header, or a mapping from roles to "
    "titles (ROLE=TITLE,...)",
}


class Request(NamedTuple):
    field: str | None  # the shape that will be compared, or None to read them all
    threads: int
    findings: Findings
    attributes: tuple[str, ...] = ()  # other fields to keep
    options: ReadOptions = ReadOptions()
    optional: tuple[str, ...] = ()  # more to keep, if the input has them
    is_shared: bool = False  # the options were given for both inputs, so each takes what it lacks
    is_ground_truth: bool = False
    ground_truth: Awaited = lambda: None  # that the detections are for, if it is known
    box_layout: str | None = None  # of a table, where its titles allow that
    progress: Progress = Progress()


class Reading(NamedTuple):
    """The options for two inputs at once."""

    shared: ReadOptions = ReadOptions()
    detections: ReadOptions = ReadOptions()  # these go first
    attributes: tuple[str, ...] = ()  # of the ground truth, to keep

    def of_ground_truth(self, request: Request) -> Request:
        return request._replace(options=self.shared, attributes=self.attributes, is_shared=True)

    def of_detections(self, request: Request, ground_truth: Awaited) -> Request:
        own = {key: value for key, value in self.detections._asdict().items() if value is not None}
        options = self.shared._replace(format=None, images=None)._replace(**own)
        is_shared = own.keys().isdisjoint(("names", "columns"))
        return request._replace(options=options, is_shared=is_shared, ground_truth=ground_truth)


PLAINLY = Reading()
