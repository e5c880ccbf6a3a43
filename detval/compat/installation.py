"""Makes the imports of other evaluation packages resolve to detval.

It needs only the standard library, since a worker runs it before its own first line.
"""

import sys
import warnings
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple


class Package(NamedTuple):
    version: str | None  # whose behaviour is matched, if the whole package is replaced
    modules: dict[str, str]  # by their names: which of detval.compat's has their contents


def _all_of(source: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, f"stand_ins.{source}")


_FASTER = "faster_coco_eval"
PACKAGES = {
    "pycocotools": Package("2.0.11", {
        "pycocotools": "", "pycocotools.coco": "coco", "pycocotools.cocoeval": "cocoeval",
        "pycocotools.mask": "mask", "pycocotools._mask": "mask",
    }),
    "faster-coco-eval": Package("1.8.1", {
        **_all_of("faster", _FASTER, *(f"{_FASTER}.{name}" for name in (
            "version", "core", "core.coco", "core.cocoeval", "core.faster_eval_api", "coco",
            "cocoeval",
        ))),
        **_all_of("faster_mask", f"{_FASTER}.mask", f"{_FASTER}.core.mask"),
        f"{_FASTER}.utils": "",
        **_all_of("faster_pytorch", *(f"{_FASTER}.utils.pytorch{name}" for name in (
            "", ".coco_eval", ".coco_dataset",
        ))),
    }),
    "lvis": Package("0.5.3", _all_of("lvis", "lvis", "lvis.lvis", "lvis.results", "lvis.eval")),
    "xtcocotools": Package("1.14.3", {
        "xtcocotools": "", "xtcocotools.mask": "mask", "xtcocotools._mask": "mask",
        **_all_of("xtcocotools", "xtcocotools.coco", "xtcocotools.cocoeval"),
    }),
    "detectron2": Package(None, _all_of("compiled", "detectron2.evaluation.fast_eval_api")),
    "yolox": Package(None, _all_of("compiled", "yolox.layers.fast_coco_eval_api")),
    "paddledet": Package(None, _all_of(
        "compiled", "ppdet.metrics.fast_cocoeval", "ppdet.metrics.fast_cocoeval.fast_cocoeval"
    )),
}  # fmt: skip
_THEMSELVES = ("pycocotools.coco", "pycocotools.cocoeval", "pycocotools.mask")


class _Finder:
    def __init__(self) -> None:
        self.modules: dict[str, tuple[str, str | None]] = {}  # each with its source and version
        self.packages: dict[str, str | None] = {}  # each with its version

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in self.modules:
            return ModuleSpec(name, self, origin="detval", is_package=True)  # type: ignore[arg-type]
        parent, _point, child = name.rpartition(".")
        if parent in self.modules:
            raise ModuleNotFoundError(_lacking(parent, child), name=parent)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name, (source, version) = module.__name__, self.modules[module.__name__]
        own = import_module(f"detval.compat.{source}") if source else None
        if own and name in _THEMSELVES:  # so that what a client patches there counts
            sys.modules[name] = own
            return

        def look_up(attribute: str) -> Any:
            if f"{name}.{attribute}" in self.modules:
                return import_module(f"{name}.{attribute}")
            raise AttributeError(_lacking(name, attribute))

        names = getattr(own, "__all__", [])
        vars(module).update({key: getattr(own, key) for key in names}, __all__=names)
        vars(module).update({"__version__": version} if version else {}, __getattr__=look_up)

    def find_distributions(self, context: Any = None) -> list[Any]:
        """Answers `importlib.metadata.version`, by which clients test for a package."""
        from importlib.metadata import Distribution

        name = (getattr(context, "name", None) or "").lower().replace("_", "-")
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {self.packages.get(name)}\n"

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return metadata if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        return [StandIn()] if self.packages.get(name) else []


def _lacking(module: str, name: str) -> str:
    return (
        f"detval's stand-in for {module} has no {name!r}; to use the package itself, leave it out "
        "with install(keep=...) or --keep"
    )


def _do_nothing() -> None:
    pass


_finder = _Finder()
_disarmed: dict[Any, Any] = {}  # functions, each with its own code


def install(keep: Any = ()) -> list[str]:
    """From now on, this process imports detval in place of the other evaluation packages.

    Args:
        keep: the names of those to leave as they are. One that has been imported is kept too.

    Returns:
        The names of those that are replaced.

    Raises:
        RuntimeError: pycocotools has been imported, so some code may hold its classes; or one to
            keep has been replaced by an earlier call.

    >>> import subprocess
    >>> code = "import detval; detval.compat.install(keep='lvis'); import faster_coco_eval"
    >>> subprocess.call([sys.executable, "-c", code])
    0
    """
    kept = {name.lower().replace("_", "-") for name in ([keep] if isinstance(keep, str) else keep)}
    if unknown := kept - PACKAGES.keys():
        raise ValueError(f"keep has {min(unknown)!r}, which is none of {', '.join(PACKAGES)}")
    if _finder in sys.meta_path:
        if late := sorted(kept & _finder.packages.keys()):
            raise RuntimeError(f"detval stands in for {late[0]} already; call uninstall() first")
        return list(_finder.packages)
    if (earlier := sys.modules.get("pycocotools")) is not None and "pycocotools" not in kept:
        raise RuntimeError(
            f"pycocotools is already imported (from {getattr(earlier, '__file__', earlier)}), and "
            "code that imported it would go on using it; call detval.compat.install() first, "
            "before importing any framework"
        )
    for name, (version, modules) in PACKAGES.items():
        if name not in kept and any(map(sys.modules.get, modules)):
            problem = f"{name} is already imported, so detval does not stand in for it"
            warnings.warn(f"{problem}; call install() earlier", stacklevel=2)
        elif name not in kept:
            _finder.modules |= {module: (source, version) for module, source in modules.items()}
            _finder.packages[name] = version
    sys.meta_path.insert(0, _finder)
    if _FASTER not in _finder.modules and "pycocotools" in _finder.modules:
        _disarm_faster_coco_eval()
    return list(_finder.packages)


def _disarm_faster_coco_eval() -> None:
    """Its `init_as_pycocotools` would undo the installation, by whatever name it is called."""
    with suppress(ImportError, AttributeError):
        function = import_module(_FASTER).init_as_pycocotools
        _disarmed[function], function.__code__ = function.__code__, _do_nothing.__code__


def uninstall() -> None:
    """Undoes `install` for imports to come. Names that were imported meanwhile stay detval's.

    >>> uninstall()
    """
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
    for name in _finder.modules:
        sys.modules.pop(name, None)
    for function, code in _disarmed.items():
        function.__code__ = code
    for table in (_finder.modules, _finder.packages, _disarmed):
        table.clear()
