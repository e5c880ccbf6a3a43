"""Where a YOLO data set keeps a split's images and labels, by its data.yaml or Darknet's .data."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from detval.core.names import IMAGE_SUFFIXES, distinct_stems, without_suffix
from detval.errors import InputError
from detval.io.class_names import (
    NAMES_FILES,
    YAML_SUFFIXES,
    Names,
    is_yaml,
    names_in_yaml,
    read_names,
    read_yaml,
)
from detval.io.files import entries, files_in, head_of, read_bytes, read_lines, walk
from detval.io.splits import SPLIT_NAMES, choose_split, split_in
from detval.utils.text import printable, show

IMAGE_FOLDERS = ("images", "JPEGImages", "raw")
_OTHER_USES = re.compile(r"readme|licen[cs]e|(train|trainval|val|valid|test)\.txt$", re.IGNORECASE)
_ROW = re.compile(r"\S+([ \t]+[-+.\d][-+.\de]*){4}|imagesource:")
_NULLS = ("", "null", "~", "None")
_MOST_LEVELS = 3  # above a file, to look for what it names


class Member(NamedTuple):
    """An image of a split. Either of its files may be missing."""

    name: str
    image: str | None
    labels: str | None


def label_files(folder: str, names: Iterable[str]) -> Iterator[str]:
    """An image may be called license_plate or test, so for such names the contents decide."""
    for name in names:
        if (own := name.rpartition("/")[2]).lower().endswith(".txt"):
            is_doubtful = own in NAMES_FILES or _OTHER_USES.match(own)
            if not is_doubtful or _ROW.match(head_of(os.path.join(folder, name))):
                yield name


def swapped(folder: str, old: Iterable[str], new: str) -> str | None:
    """With the last of its parts that has an old name renamed."""
    parts = list(Path(os.path.abspath(folder)).parts)
    if not (found := [at for at, part in enumerate(parts) if part in old]):
        return None
    parts[found[-1]] = new
    path = os.path.join(*parts)
    with suppress(ValueError):  # on another drive
        return path if os.path.isabs(folder) else os.path.relpath(path)
    return path


def label_folder(folder: str) -> str:
    """Without a folder of their own, labels lie beside the images."""
    own = (swapped(folder, [name], "labels") for name in IMAGE_FOLDERS)
    return next((path for path in own if path and os.path.isdir(path)), folder)


def members_of(images: str | None, labels: str) -> list[Member]:
    """Of two folders that mirror each other."""
    found = {name[:-4]: name for name in label_files(labels, files_in(labels, (".txt",)))}
    prefix, names = os.path.join(labels, ""), files_in(images, IMAGE_SUFFIXES) if images else []
    paths = {stem: prefix + name for stem, name in found.items()}
    stems, folder = list(map(without_suffix, names)), os.path.join(images or "", "")
    members = [Member(n, folder + n, paths.get(stem)) for n, stem in zip(names, stems, strict=True)]
    return members + [Member(stem, None, paths[stem]) for stem in sorted(paths.keys() - {*stems})]


def members_under(folder: str) -> list[Member]:
    """Of a folder of images, or of one that has `images` and `labels`."""
    if "labels" in entries(folder)[1]:
        return members_of(os.path.join(folder, "images"), os.path.join(folder, "labels"))
    return members_of(folder, label_folder(folder))


def _endings(path: str) -> Iterator[str]:
    """A path from another machine may fit once its start is dropped."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return ("/".join(parts[start:]) for start in range(len(parts)))


def members_listed(path: str, bases: list[str]) -> list[Member]:
    """Of a file with the path of an image on each line."""
    bases = [os.path.dirname(path), *bases]

    @cache
    def folders_for(folder: str) -> tuple[str, set[str], str, set[str]]:
        places = [os.path.join(base, folder) for base in (*bases, "")]
        places += [os.path.join(base, end) for end in _endings(folder) for base in bases]
        for place in [*places, bases[0]]:
            images, labels = entries(place)[0], entries(own := label_folder(place))[0]
            if any(label_files(own, labels)) or any(map(is_image, images)):
                return place, set(images), own, set(labels)
        raise InputError(f"{printable(path)} lists images in {show(folder)}, which is not there")

    lines = sorted({line.replace("\\", "/") for line in read_lines(path)})
    levels = zip(*(line.split("/")[:-1] for line in lines[:1] + lines[-1:]), strict=False)
    shared = "/".join(first for first, _ in takewhile(lambda ends: ends[0] == ends[1], levels))
    members = []
    for line in lines:
        folder, name = posixpath.split(line)
        place, images, own, labels = folders_for(folder)
        label = without_suffix(name) + ".txt"
        members.append(
            Member(
                line[len(shared) :].lstrip("/"),
                os.path.join(place, name) if name in images else None,
                os.path.join(own, label) if label in labels else None,
            )
        )
    return members


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _above(path: str) -> list[str]:
    """Its folder, and those above that."""
    folder = os.path.dirname(path)
    return [os.path.normpath(os.path.join(folder, *[".."] * n)) for n in range(_MOST_LEVELS + 1)]


def _datasets_folders() -> Iterator[str]:
    """Where Ultralytics' settings say that data sets are kept."""
    homes = (".config", "Library/Application Support", "AppData/Roaming")
    for home in homes:
        with suppress(ValueError, LookupError, TypeError):
            path = os.path.expanduser(f"~/{home}/Ultralytics/settings.json")
            yield os.fspath(json.loads(read_bytes(path))["datasets_dir"])


@dataclass(frozen=True)
class Description:
    path: str
    keys: dict[str, Any]

    @classmethod
    def read(cls, path: str) -> "Description":
        if is_yaml(path):
            return cls(path, read_yaml(path))
        pairs = (line.partition("=") for line in read_lines(path) if line[0] not in "#;")
        return cls(path, {key.strip(): value.strip() for key, _, value in pairs})

    @classmethod
    def found_in(cls, folder: str) -> "Description | None":
        """Other files of the kind, such as a run's arguments, name no split."""
        names = [n for n in entries(folder)[0] if n.lower().endswith((*YAML_SUFFIXES, ".data"))]
        if "data.yaml" in names:
            return cls.read(os.path.join(folder, "data.yaml"))
        found = []
        for name in names:
            with suppress(InputError):
                if "names" in (one := cls.read(os.path.join(folder, name))).keys:
                    found.append(one)
        return found[0] if len(found) == 1 else None

    def names(self) -> Names | None:
        if not isinstance(stated := self.keys.get("names"), str) or stated in _NULLS:
            return names_in_yaml(self.keys, self.path)
        for place in self._places(stated, _above(self.path)):
            if os.path.isfile(place):
                return read_names(place)
        raise InputError(f"{printable(self.path)}: names is {show(stated)}, which is not there")

    def splits(self) -> dict[str, list[str]]:
        """Any other key may be asked for by its name."""
        values = {
            k: v if isinstance(v, list) else [v] for k, v in self.keys.items() if k != "names"
        }
        paths = {
            k: [p for p in v if isinstance(p, str) and p not in _NULLS] for k, v in values.items()
        }
        return {key: own for key, own in paths.items() if own}

    def choose(self, wanted: str | None) -> str:
        splits = self.splits()
        usual = [key for key in splits if key in SPLIT_NAMES or key == wanted]
        return choose_split(self.path, usual, wanted)

    def members(self, split: str) -> tuple[list[Member], bool]:
        """And whether a list names them all."""
        parts = [self._members_at(entry, split) for entry in self.splits()[split]]
        if len(parts) == 1:
            return parts[0]
        # Several folders may use the same names.
        labelled = zip(self.splits()[split], parts, strict=True)
        prefixed = [(entry.strip("./"), one) for entry, (own, _) in labelled for one in own]
        is_clash = len({without_suffix(one.name) for _, one in prefixed}) < len(prefixed)
        members = [m._replace(name=f"{p}/{m.name}") if is_clash else m for p, m in prefixed]
        return list(dict.fromkeys(members)), all(is_listed for _, is_listed in parts)

    def _members_at(self, entry: str, split: str) -> tuple[list[Member], bool]:
        roots = self._roots()
        for place in self._places(entry, roots):
            if split_in(entry) not in (None, split_in(os.path.abspath(place))):
                continue  # shortened so far that it is no longer that split's
            if os.path.isfile(place):
                return members_listed(place, roots), True
            if os.path.isdir(place) or label_folder(place) != place:
                return members_under(place), False
        raise InputError(
            f"{printable(self.path)}: {split} is {show(entry)}, but neither that nor its labels "
            f"are in {show(roots[:3])} or above; correct its path, or pass the folder of the labels"
        )

    def _roots(self) -> list[str]:
        near, stated = _above(self.path), self.keys.get("path")
        if not isinstance(stated, str) or stated in _NULLS:
            return near
        bases = [near[0], ".", *_datasets_folders(), *near[1:]]
        bases += [os.path.join(base, "datasets") for base in (".", *near)]
        roots = [place for place in self._places(stated, bases) if os.path.isdir(place)]
        return list(dict.fromkeys([*roots, *near]))

    @staticmethod
    def _places(stated: str, bases: list[str]) -> Iterator[str]:
        """As it is written, and then without its start: Roboflow's has a needless ../ there."""
        stated = os.path.expanduser(stated.replace("\\", "/"))
        spellings = [stated, *_endings(stated)]
        if stated.startswith("../"):
            spellings[:2] = spellings[1::-1]
        for spelling in spellings:
            yield from (os.path.normpath(os.path.join(base, spelling)) for base in bases)

    def stems_of_other_splits(self, chosen: str) -> dict[str, list[str]]:
        stems = {}
        for split in self.splits().keys() & {*SPLIT_NAMES} - {chosen}:
            with suppress(InputError):
                stems[split] = distinct_stems([one.name for one in self.members(split)[0]])
        return stems


def stems_of_other_folders(labels: str) -> dict[str, list[str]]:
    """For a folder such as labels/val or valid/labels."""
    others = {split: swapped(labels, SPLIT_NAMES, split) for split in SPLIT_NAMES}
    return {
        split: [
            name[:-4] for at, names in walk(folder) for name in label_files(f"{folder}/{at}", names)
        ]
        for split, folder in others.items()
        if folder and os.path.isdir(folder) and not os.path.samefile(folder, labels)
    }
