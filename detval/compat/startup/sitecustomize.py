"""Installs the stand-ins in the Python processes that `python -m detval.compat` leads to.

Python imports it at start-up, since its folder is then on PYTHONPATH. It leaves detval and NumPy
unloaded, so that a worker can still set up its environment first.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from typing import Any


def _run(spec: Any) -> Any:
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize":
    _here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != _here]
    if find_spec("detval"):  # another environment's Python may lack it
        _path = os.path.join(os.path.dirname(_here), "installation.py")
        _installation = _run(spec_from_file_location("detval.compat.installation", _path))
        _installation.install(os.environ.get("DETVAL_COMPAT_KEEP", "").split())
    if _hidden := PathFinder.find_spec(__name__):
        _run(_hidden)
