"""XML by the standard library, without the entities that could unfold or point elsewhere."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from detval.errors import InputError
from detval.io.files import at_line, read_bytes
from detval.utils.text import printable, show

_FIRST_TAG = re.compile(r"<([A-Za-z_][\w.-]*)")


def root_tag(head: str) -> str | None:
    found = _FIRST_TAG.search(head) if head.startswith("<") else None
    return found and found[1]


def _parse(content: bytes) -> Element:
    # Indentation takes a quarter of the time, and without attributes it separates nothing.
    if content.count(b"=") <= 3 * content.startswith(b"<?xml") and b"\0" not in content:
        with suppress(ParseError):
            return fromstring(content.translate(None, b"\t\r\n"))
    return fromstring(content)


def fields_of(element: Element, depth: int = 2) -> dict[str, Any]:
    """Its XML attributes, the text of its children, and what CVAT calls its attributes."""
    own = {
        one.tag: fields_of(one, depth - 1) if len(one) and depth else one.text for one in element
    }
    for one in (
        element.findall("attribute") + element.findall("attributes/attribute") if own else ()
    ):
        own[one.get("name") or one.findtext("name", "")] = one.findtext("value", one.text)
    return element.attrib | own


def read_xml(path: str, tag: str) -> Element:
    content = read_bytes(path)
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(f"{printable(path)} declares XML entities, which are not read")
    try:
        root = _parse(content.lstrip())
    except ParseError as error:
        line = error.position[0] + content.count(b"\n", 0, len(content) - len(content.lstrip()))
        reason = expat.ErrorString(error.code)
        raise InputError(f"{at_line(path, line)} is not valid XML: {reason}") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{printable(path)} cannot be read ({error}); save it as UTF-8") from None
    if root.tag != tag:
        raise InputError(f"{printable(path)} starts with {show(root.tag)}, not with <{tag}>")
    return root


class Place(NamedTuple):
    """An element. The tree has no line numbers, so a message looks its line up in the file."""

    path: str
    tag: str
    number: int  # among the file's elements with that tag

    def __str__(self) -> str:
        parser, lines = expat.ParserCreate(), list[int]()
        parser.StartElementHandler = lambda tag, _: lines.extend(
            [parser.CurrentLineNumber] * (tag == self.tag)
        )
        try:
            parser.Parse(read_bytes(self.path), True)
            return at_line(self.path, lines[self.number])
        except (ValueError, IndexError, expat.ExpatError):  # it has changed since
            return f"{printable(self.path)}: {self.tag}[{self.number}]"


def to_number(text: str | None, name: str, place: object) -> float:
    try:
        if math.isfinite(number := float(text or "")):
            return number
    except ValueError:
        pass
    if text is None:
        raise InputError(f"{place} has no {name}")
    raise InputError(f"{place} has the {name} {show(text)}, but it must be a finite number")


def to_side(text: str | None) -> int:
    """An image's width or height, with 0 for one that is no use."""
    try:
        return int(side) if 0 < (side := float(text or "")) < 2**31 else 0
    except ValueError:
        return 0
