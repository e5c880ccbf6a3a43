"""Random JSON values as text, close to the edges of what the block reader converts and checks."""

import json
import math
import re
import struct
from decimal import Context, Decimal, localcontext

from .readers import by_blocks, by_json_loads

_STRING_PIECES = [
    *(rb"\\", rb"\"", rb"\/", rb"\n", rb"\u00e9", rb"\ud83d\ude00", b"\x7f", b"}, {"),
    *(character.encode() for character in "é画\U0001f600"),
]
_BAD_STRING_PIECES = [
    *(b"\\", b'"', rb"\x", rb"\u12g4", b"\n", b"\0", b"\x1f", b"\x80", b"\xc3", b"\xc0\xaf"),
    *(b"\xe7\x94", b"\xf4\x90\x80\x80", b"\xff"),
]


def _near_halfway(rng, value):
    """The point between two doubles, cut to some number of digits and perhaps nudged."""
    with localcontext(Context(prec=200)):
        halfway = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
        unit = Decimal(10) ** (max(halfway.adjusted(), 0) - rng.randint(15, 25))
        return f"{halfway.quantize(unit) + rng.choice([0, 0, 1]) * unit:f}"


def number(rng):
    value = rng.uniform(0, 10 ** rng.randint(-6, 9))
    whole = str(rng.randrange(10 ** rng.randint(1, 12)))
    spellings = [
        lambda: whole,
        lambda: f"{whole}.{rng.randrange(10 ** rng.randint(1, 26)):0{rng.randint(1, 26)}}",
        lambda: f"{value:.{rng.randint(1, 26)}f}",
        lambda: f"{value:.{rng.randint(0, 20)}{rng.choice('eE')}}",
        lambda: repr(value),
        lambda: repr(struct.unpack("f", struct.pack("f", value))[0]),
        lambda: _near_halfway(rng, value),
        lambda: _near_halfway(
            rng, math.nextafter(2.0 ** rng.randint(-9, 27), rng.choice([0, 1e9]))
        ),
    ]
    return "-" * (rng.random() < 0.1) + rng.choice(spellings)()


def number_list(rng):
    """About half are not valid."""
    plain = (round(rng.expovariate(0.05), rng.choice([None, 2])) for _ in range(rng.randint(1, 40)))
    items = [number(rng) if rng.random() < 0.05 else str(one) for one in plain]
    text = rng.choice([",", ", ", ", ", ",\n  ", " ,", "," + " " * 50]).join(items)
    at = rng.randrange(len(text) + 1)
    intruder = rng.choice(["", "0", "00", ".", ",", " ", "-", "e", "/", ":", "\0", "é", "],["])
    return f"[[{text[:at]}{intruder}{text[at + rng.randrange(2) :]}]]".encode()


def string(rng):
    """About half are not valid."""
    pieces = [
        b"a" * rng.randrange(70) + rng.choice(_STRING_PIECES) for _ in range(rng.randrange(4))
    ]
    pieces += [rng.choice(_BAD_STRING_PIECES)] * rng.randrange(2) + [b"z" * rng.randrange(40)]
    return b'"%s"' % b"".join(rng.sample(pieces, len(pieces)))


def is_taken_if_valid(value):
    """Asserts that the block reader goes by `json.loads`, and returns whether that takes the value.

    A string is tried as an id too, which is unescaped and not only checked.
    """
    for key in (b"extra", b"file_name")[: 1 + value.startswith(b'"')]:
        text = b'[{"image_id": 1, "category_id": 1, "%s": %s, "score": 1}]' % (key, value)
        columns = by_blocks(text, "dt", 1 << 20)
        try:
            json.loads(text)
        except ValueError:
            assert columns is None, text
            continue
        # A huge exponent may be left to the general reader.
        if columns is not None or not re.search(rb"[eE]\d{3}", value):
            assert columns == by_json_loads(text, "dt"), text
    return columns is not None
