"""Makes `import pycocotools` resolve to detval."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

from detval.compat import coco, cocoeval, mask

_PACKAGE = "pycocotools"
_VERSION = "2.0.11"  # whose behaviour is matched
_MODULES = {"coco": coco, "cocoeval": cocoeval, "mask": mask}


class _VersionFinder:
    """Answers `importlib.metadata.version("pycocotools")`, by which clients test for it."""

    def find_spec(self, *_: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> list[Any]:
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                metadata = f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {_VERSION}\n"
                return metadata if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        return [StandIn()] if (getattr(context, "name", None) or "").lower() == _PACKAGE else []


_finder = _VersionFinder()


def install() -> None:
    """From now on, this process imports detval's modules as `pycocotools.coco` and so on.

    Raises:
        RuntimeError: pycocotools has been imported, so some code may hold its classes.

    >>> import subprocess
    >>> code = "import detval; detval.compat.install(); import pycocotools.coco"
    >>> subprocess.call([sys.executable, "-c", code])
    0
    """
    if _finder in sys.meta_path:
        return
    if (earlier := sys.modules.get(_PACKAGE)) is not None:
        raise RuntimeError(
            f"pycocotools is already imported (from {getattr(earlier, '__file__', earlier)}), and "
            "code that imported it would go on using it; call detval.compat.install() first, "
            "before importing any framework"
        )
    package = module_from_spec(ModuleSpec(_PACKAGE, None, is_package=True))
    vars(package).update(_MODULES, __version__=_VERSION)
    sys.modules[_PACKAGE] = package
    sys.modules.update({f"{_PACKAGE}.{name}": module for name, module in _MODULES.items()})
    sys.meta_path.insert(0, _finder)


def uninstall() -> None:
    """Undoes `install` for imports to come. Names that were imported meanwhile stay detval's.

    >>> uninstall()
    """
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
        for name in (_PACKAGE, *(f"{_PACKAGE}.{name}" for name in _MODULES)):
            sys.modules.pop(name, None)
