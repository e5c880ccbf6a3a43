"""Runs the examples in the docstrings, which have the sample files and a few names at hand."""

import doctest
import inspect
import sys

import numpy as np

import detval


def at_hand():
    """What docs/api.md says that the examples may use. The working folder has `examples`."""
    coco = detval.compat.COCO("examples/gt.json")
    run = detval.compat.COCOeval(coco, coco.loadRes("examples/detections.json"), "bbox")
    run.evaluate()
    run.accumulate()
    return {
        "detval": detval,
        "np": np,
        "result": detval.evaluate("examples/gt.json", "examples/detections.json"),
        "baseline": detval.evaluate("examples/gt.json", "examples/baseline.json"),
        "coco": coco,
        "run": run,
    }


def with_methods(*things):
    """The functions, and the classes with their public methods."""
    for thing in things:
        yield thing
        for name in dir(thing) if inspect.isclass(thing) else ():
            member = getattr(thing, name)
            is_ours = str(getattr(member, "__module__", "")).startswith("detval")
            if inspect.isfunction(member) and is_ours and not name.startswith("_"):
                yield member


def name_of(thing):
    return f"{thing.__module__}.{thing.__qualname__}"


class AnyDefaultInteger(doctest.OutputChecker):
    """NumPy 1 on Windows spells out int64, which is not its default."""

    def check_output(self, want, got, flags):
        spellings = got, got.replace(", dtype=int64", "")
        return any(doctest.OutputChecker().check_output(want, one, flags) for one in spellings)


def assert_documented(thing, **others):
    """Its example runs, and it or its class names each argument."""
    module = inspect.getmodule(thing)
    owner = getattr(module, thing.__qualname__.split(".")[0])
    text = inspect.getdoc(thing) or ""
    names = set(inspect.signature(thing).parameters) - {"self", "args", "kwargs"}
    names = () if thing is detval.Result else names  # which users do not make
    known = f"{text} {owner.__doc__} {module.__doc__} {sys.modules[module.__package__].__doc__}"
    assert [name for name in names if name not in known] == []
    test = doctest.DocTestParser().get_doctest(text, vars(module) | at_hand() | others, "", None, 0)
    runner = doctest.DocTestRunner(AnyDefaultInteger(), optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(test)
    assert attempted and not failed
