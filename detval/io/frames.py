"""CSV, Parquet, JSON Lines and the data frames of any library, as columns by title."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from detval.errors import InputError
from detval.io import roles
from detval.io.csv_text import Spelled, read_csv
from detval.io.files import at_line, suffix_of, to_text
from detval.io.json_text import parse_json
from detval.io.request import Request
from detval.io.sources import Source, opened
from detval.io.splits import choose_split, one_of_several, split_in
from detval.io.tensors import is_series
from detval.utils.extras import require
from detval.utils.text import printable, show

_JSON_START = re.compile(r"\s*[{\[]")
_PARTITION = re.compile(r"(?<![^/\\])(\w+)=([^/\\]*)")


class Coded(NamedTuple):
    """A column as its distinct values, and each row's index among them."""

    values: list[Any]
    codes: np.ndarray


Column = np.ndarray | list[Any] | Coded | Spelled


@dataclass(frozen=True)
class RowNames:
    source: str
    lines: np.ndarray | None = None  # of a file
    rows: np.ndarray | None = None  # the frame's row for each of those that were read from it

    def __call__(self, row: int) -> str:
        row = row if self.rows is None else self.rows[row]
        return (
            f"{self.source}: row {row}"
            if self.lines is None
            else at_line(self.source, self.lines[row])
        )


@dataclass(frozen=True)
class Frame:
    locate: RowNames
    length: int
    readers: dict[str, Callable[[], Column]]  # a column is converted only if it is needed
    class_names: dict[str, list[str]] = field(default_factory=dict)  # by title


def library_of(given: Any) -> str:
    """That of a data frame, or else nothing."""
    for kind in type(given).__mro__:
        library = kind.__module__.partition(".")[0]
        is_table = kind.__name__.endswith(("Frame", "Table", "Batch", "Dataset", "DatasetDict"))
        if is_table and library in ("pandas", "polars", "pyarrow", "datasets"):
            return "" if is_series(given) else library  # its base class is called NDFrame
    return ""


def from_object(given: Any, name: str, request: Request) -> Frame:
    library = library_of(given)
    if library == "datasets":
        if isinstance(given, Mapping):
            wanted = request.options.split
            only = one_of_several(name, list(given), wanted) or next(iter(given), "")
            given = given[choose_split(name, list(given), only)]
        if not hasattr(given, "__len__"):
            raise InputError(f"{name} is a stream; load it whole, without streaming=True")
        return from_arrow(given.with_format("arrow")[:], name, given.features.arrow_schema)
    if library == "pyarrow":
        return from_arrow(given.to_table() if hasattr(given, "to_table") else given, name)
    if not library:
        raise InputError(f"{name} must be a table or the path of one, not {show(given)}")
    given = (
        given.collect()
        if hasattr(given, "collect_schema") and not hasattr(given, "shape")
        else given
    )
    if library == "pandas" and any(given.index.names):
        given = given.reset_index([n for n in given.index.names if n and n not in given.columns])
    if len(set(titles := list(map(str, given.columns)))) < len(titles):
        raise InputError(f"{name} has a title twice among its columns {show(titles)}")
    stated = request.options.columns
    if (
        isinstance(stated, list)
        and len(stated) == len(titles)
        and not any(map(roles.role_of, titles))
    ):
        titles = stated
    pairs = zip(titles, given.columns, strict=True)
    readers = {title: partial(_from_series, given[own]) for title, own in pairs}
    return Frame(RowNames(name), len(given), dict(readers))


def _from_series(series: Any) -> Column:
    is_pandas = hasattr(series, "factorize")
    if is_pandas and series.dtype.kind in "iufb":
        return series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy()
    if not is_pandas and (series.dtype.is_numeric() or str(series.dtype) == "Boolean"):
        return series.to_numpy()
    if is_pandas and len(series) and isinstance(series.iloc[0], str):
        codes, values = series.factorize(use_na_sentinel=False)
        return Coded(values.tolist(), codes)
    return series.to_list()


def from_arrow(table: Any, name: str, schema: Any = None) -> Frame:
    readers = {title: partial(_from_arrow, table[title]) for title in table.column_names}
    metadata = (table.schema if schema is None else schema).metadata or {}
    try:
        names = dict(_class_labels(json.loads(metadata.get(b"huggingface", b"{}")), ""))
    except (ValueError, RecursionError):
        names = {}
    return Frame(RowNames(name), table.num_rows, dict(readers), names)


def _class_labels(feature: Any, title: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        if isinstance(feature.get("names"), list):
            yield title, list(map(str, feature["names"]))
    elif isinstance(feature, dict | list):
        children = (
            feature.items() if isinstance(feature, dict) else (("feature", f) for f in feature)
        )
        for key, child in children:
            yield from _class_labels(child, title if key == "feature" else key)


def _from_arrow(column: Any) -> Column:
    import pyarrow

    kinds, kind = pyarrow.types, column.type
    if hasattr(column, "chunks"):
        if kinds.is_struct(kind) and kind.get_field_index("bytes") >= 0:  # an image, never decoded
            has_path = kind.get_field_index("path") >= 0
            paths = [chunk.field("path") for chunk in column.chunks if has_path]
            return [path for part in paths for path in part.to_pylist()] or [None] * len(column)
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if kinds.is_integer(kind) or kinds.is_floating(kind):
        return column.to_numpy(zero_copy_only=False)
    if kinds.is_string(kind) or kinds.is_large_string(kind):
        column = column.dictionary_encode()
    if kinds.is_dictionary(column.type) and not column.null_count:
        return Coded(column.dictionary.to_pylist(), column.indices.to_numpy())
    is_list = kinds.is_list(kind) or kinds.is_large_list(kind) or kinds.is_fixed_size_list(kind)
    if is_list and len(column) and not column.null_count and kinds.is_floating(kind.value_type):
        lengths = column.value_lengths().to_numpy()
        if lengths.min() == lengths.max() > 0:
            return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
    return column.to_pylist()


def from_parquet(paths: list[str], name: str, request: Request) -> Frame:
    pyarrow, parquet = (
        require(one, "Parquet files", "parquet") for one in ("pyarrow", "pyarrow.parquet")
    )
    stated = request.options.columns if isinstance(request.options.columns, Mapping) else {}
    asked = {*request.attributes, *stated, *stated.values()}
    tables = []
    request.progress.begin("files", len(paths))
    for path in paths:
        try:
            # An open file, since pyarrow would fetch a path that looks like an address.
            with pyarrow.memory_map(path) as content:
                leaves = [leaf.path for leaf in parquet.ParquetFile(content).schema]
                # An image's bytes may be nearly all of the file.
                wanted = [leaf for leaf in leaves if not leaf.endswith(".bytes")]
                tops = [leaf.partition(".")[0] for leaf in wanted]
                is_read = [roles.role_of(top) or top in asked for top in tops]
                file = parquet.ParquetFile(content, read_dictionary=wanted)
                own = [leaf for leaf, mark in zip(wanted, is_read, strict=True) if mark]
                tables.append(
                    _with_partitions(file.read(own, use_threads=request.threads > 1), path)
                )
        except (OSError, pyarrow.ArrowException) as error:
            problem = printable(str(error)[:300])
            raise InputError(f"{printable(path)} cannot be read as Parquet: {problem}") from None
        request.progress.advance(1)
    try:
        frame = from_arrow(pyarrow.concat_tables(tables, promote_options="permissive"), name)
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} has files whose columns differ: {show(str(error))}") from None
    unread = dict.fromkeys([top for top in tops if top not in frame.readers], list)
    frame.readers.update(unread)  # their titles still tell what the table lacks
    return frame


def _with_partitions(table: Any, path: str) -> Any:
    """Spark and pandas move a column that they partition by into folders such as split=val."""
    import pyarrow

    for title, value in _PARTITION.findall(os.path.dirname(path)):
        if roles.role_of(title) and title not in table.column_names:
            table = table.append_column(title, pyarrow.repeat(unquote(value), table.num_rows))
    return table


def from_text(given: Any, name: str, request: Request) -> Frame:
    """CSV, or JSON records."""
    with opened(given, name) as source:
        name, content = source.name, source.read_all()
    text = to_text(content, name)
    if not _JSON_START.match(text) and suffix_of(name) != ".jsonl":
        columns, ends = read_csv(text, name, request)
        return Frame(RowNames(name, ends), len(ends), dict(columns))
    records = parse_json(Source(name, bytes(content)))
    records = [records] if isinstance(records, dict) else records
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    locate = RowNames(name, np.array(lines) if len(lines) == len(records) else None)
    if odd := [row for row, record in enumerate(records) if not isinstance(record, dict)]:
        raise InputError(f"{locate(odd[0])} must be an object with named fields")
    titles = dict.fromkeys(key for record in records for key in record)
    return Frame(locate, len(records), {t: partial(_values_of, records, t) for t in titles})


def _values_of(records: list[dict[str, Any]], title: str) -> Column:
    return [record.get(title) for record in records]


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def shard_paths(folder: str, names: list[str], wanted: str | None) -> list[str]:
    """A file's name may have its split, as val.parquet and Hugging Face's test-00-of-02 do."""
    splits = {n: found[1] for n in names if (found := re.search(r"(\w+)-\d+-of-\d+", n))}
    if len(set(splits.values())) < 2:
        splits = {name: own for name in names if (own := split_in(name))}
    split = one_of_several(folder, set(splits.values()), wanted)
    return [os.path.join(folder, name) for name in names if split in (None, splits.get(name))]
