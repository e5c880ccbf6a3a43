"""The light decorator gives what the standard one does."""

import dataclasses
import subprocess
import sys

import pytest

from detval.utils import light_classes


def classes(decorator):
    @decorator(frozen=True)
    class Base:
        first: int
        second: tuple = ()
        hidden: dict = dataclasses.field(default_factory=dict, compare=False, repr=False)

    @decorator(frozen=True, kw_only=True)
    class Derived(Base):
        third: int
        listed: list = dataclasses.field(default_factory=list, hash=False)

    return Base, Derived


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except (TypeError, dataclasses.FrozenInstanceError) as error:
        return type(error)


@pytest.mark.parametrize(
    "action",
    [
        lambda base, derived: repr(derived(1, third=3)),
        lambda base, derived: list(vars(derived(third=3, second=2, first=1)).items()),
        lambda base, derived: base(1).hidden is base(1).hidden,
        lambda base, derived: (base(1, (), {1: 2}) == base(1), base(1) == base(2), base(1) == 1),
        lambda base, derived: hash(derived(1, third=3, listed=[4])),
        lambda base, derived: vars(dataclasses.replace(derived(1, third=3), first=5)),
        lambda base, derived: base(),
        lambda base, derived: base(1, first=1),
        lambda base, derived: base(1, 2, 3, 4),
        lambda base, derived: base(1, unknown=2),
        lambda base, derived: derived(1, 2, {}, 3),
        lambda base, derived: setattr(base(1), "first", 2),
        lambda base, derived: delattr(base(1), "first"),
    ],
)
def test_it_behaves_like_the_standard_one(action):
    expected = outcome(action, *classes(dataclasses.dataclass))
    assert outcome(action, *classes(light_classes.dataclass)) == expected


@pytest.mark.parametrize("before", ["pass", "gc.disable()", "gc.freeze()"])
def test_importing_leaves_the_collector_as_it_was(before):
    state = "(gc.isenabled(), gc.get_freeze_count() > 0)"
    program = f"import gc; {before}; was = {state}; import detval; assert was == {state}"
    subprocess.run([sys.executable, "-c", program], check=True)
