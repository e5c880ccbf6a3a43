"""The target that reads single values: numbers against `float`, the rest against `json.loads`."""

import random

from ..support import readers, spellings


def make_values(rng):
    return {"seed": rng.random()}


def check_values(case):
    rng = random.Random(case["seed"])
    readers.assert_read_as_floats([spellings.number(rng) for _ in range(200)])
    values = [spell(rng) for spell in (spellings.number_list, spellings.string) * 5]
    return "scored" if sum(map(spellings.is_taken_if_valid, values)) > 5 else "refused"
