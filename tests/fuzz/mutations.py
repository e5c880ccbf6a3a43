"""Small random changes to bytes and to parsed JSON."""

import copy
import json
import math
import re

from detval._kernels.table import FIELDS

NUMBERS = [
    *(0, 1, -1, 2, 0.5, -0.0, 1e-320, 255, 65_536, 10**6, 10**8, -(10**8), 10**9, 1e154, 1e308),
    *(-1e308, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53, 2**63, -(2**63), 10**18, 10**400),
    *(math.nan, math.inf),
]
VALUES = [
    *NUMBERS,
    *(None, True, False, "", "0", "1", "010", "1.5", "x", "é\ud800", "\0\x1b", "}, {", "class 1"),
    *([], [[]], [None], [1, 2], [[1, 2]], [0, 0, 0, 0], {}, {"size": [1, 1], "counts": [1]}),
]
KEYS = [*FIELDS, "name", "frequency", "size", "counts", "images", "annotations", "categories"]
SNIPPETS = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \n\r\t\0-+.eE019\x7f\x80\xc3\xff'),
    *(b"}, {", b"null", b"true", b"NaN", b"-Infinity", b"1e400", b"9" * 25, b"0" * 20, b"[" * 300),
    *(b"\\u0069", b"\\ud800", b'\\"', b"\xed\xa0\x80", b"\xef\xbb\xbf", "画".encode()),
    *(f'"{key}"'.encode() for key in KEYS),
]
_TOKEN = re.compile(rb'"[^"]*"|[-+.\w]+')


def few(rng):
    return range(rng.choice([1, 1, 1, 2, 3, 8]))


def _number_text(rng):
    value = rng.uniform(-0.2, 1) * 10 ** rng.randint(-3, rng.choice([3, 20]))
    return format(value, f".{rng.randrange(22)}{rng.choice('ffeE')}").encode()


def mutate_token(rng, text):
    """Swaps a key or a scalar for another, which mostly leaves valid JSON."""
    tokens = list(_TOKEN.finditer(text))
    if not tokens:
        return text
    token = rng.choice(tokens)
    is_key = text[token.end() : token.end() + 1] == b":"
    other = json.dumps(rng.choice(KEYS if is_key else VALUES)).encode()
    new = other if is_key or rng.random() < 0.5 else _number_text(rng)
    return text[: token.start()] + new + text[token.end() :]


def mutate_bytes(rng, text, snippets=SNIPPETS):
    start = rng.randrange(len(text) + 1)
    stop = start + rng.choice([0, 0, 1, 1, 2, 9, 80])
    if rng.random() < 0.6 and (token := _TOKEN.search(text, start)):
        start, stop = token.span()
    elsewhere = rng.randrange(len(text) + 1)
    other_token = _TOKEN.search(text, elsewhere)
    insertions = [
        b"",
        rng.randbytes(1),
        rng.choice(snippets),
        text[start:stop] + rng.choice(snippets),
        text[elsewhere : elsewhere + rng.randrange(200)],
        other_token[0] if other_token else b"",
        _number_text(rng),
    ]
    return text[:start] + rng.choice(insertions) + text[stop:]


def _random_place(rng, root):
    """A list or dictionary within `root`, and one of its keys."""
    container = root
    while True:
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        inner = container[key]
        if not (inner and isinstance(inner, list | dict)) or rng.random() < 0.1:
            return container, key
        container = inner


def mutate_objects(rng, root):
    """Changes a list or dictionary in place."""
    if not root:
        return
    container, key = _random_place(rng, root)
    donor, donor_key = _random_place(rng, root)
    old, new = container[key], copy.deepcopy(rng.choice([rng.choice(VALUES), donor[donor_key]]))
    action = rng.choice(["replace", "replace", "nudge", "nudge", "remove", "add", "wrap", "quote"])
    if action == "remove":
        del container[key]
    elif action == "add" and isinstance(container, dict):
        container[rng.choice(KEYS)] = new
    elif action == "add":
        container.insert(key, copy.deepcopy(old))
    elif action == "nudge" and isinstance(old, int | float):
        container[key] = rng.choice([old + 1, old - 1, -old, rng.choice(NUMBERS)])
    else:
        container[key] = {"wrap": [old], "quote": str(old)}.get(action, new)
