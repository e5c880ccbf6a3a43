"""Builds the Cython kernels. Everything else is in pyproject.toml."""

import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# DETVAL_SANITIZE=1 builds with AddressSanitizer, UBSan and Cython's bounds checks.
SANITIZE = os.environ.get("DETVAL_SANITIZE") == "1"
MSVC = platform.python_compiler().startswith("MSC")
JOBS = min(os.cpu_count() or 1, 32)  # Windows allows a pool no more than 61 processes

# Fused multiply-add would change the last bit of an overlap. MSVC 2022 fuses only when asked.
compile_flags = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-g0", "-ffp-contract=off"]
link_flags = []
if SANITIZE:
    link_flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
    compile_flags += [*link_flags, "-O1", "-g1", "-fno-omit-frame-pointer", "-fno-wrapv"]

STAGE = Path("build", "sanitize" if SANITIZE else "cython")
PACKAGE = STAGE / "detval" / "_kernels"
SHARED = "detval._kernels._detval_cython"  # Cython's memoryview code, compiled once for all


def stage_sources() -> list[Path]:
    """Cython finds a .pxd by its package path, so the folders of csrc/ become one package."""
    PACKAGE.mkdir(parents=True, exist_ok=True)
    for package in (PACKAGE, PACKAGE.parent):
        (package / "__init__.py").touch()
    # The copies keep their times, from which Cython and setuptools tell what to build again.
    return [Path(shutil.copy2(source, PACKAGE)) for source in sorted(Path("csrc").glob("*/*"))]


def extension(name: str, *sources: Path) -> Extension:
    return Extension(
        name,
        [source.as_posix() for source in sources],
        include_dirs=[PACKAGE.as_posix()],
        extra_compile_args=list(compile_flags),
        extra_link_args=link_flags,
    )


def kernel(source: Path) -> Extension:
    kernel = extension(f"detval._kernels.{source.stem}", source)
    if source.stem == "read_json":
        kernel.language = "c++"
        kernel.sources.append((PACKAGE / "simdjson_library.cpp").as_posix())
        kernel.include_dirs += find_spec("simdjson").submodule_search_locations
        kernel.extra_compile_args.append("/std:c++17" if MSVC else "-std=c++17")
    if source.stem in ("read_json", "read_objects") and not MSVC:
        # Copying two fresh numbers at once would stall until both of their stores are done.
        kernel.extra_compile_args.append("-fno-tree-slp-vectorize")
    return kernel


if __name__ == "__main__":
    kernels = [kernel(source) for source in stage_sources() if source.suffix == ".pyx"]
    kernels.sort(key=lambda kernel: kernel.language != "c++")  # the slowest starts first
    setup(
        ext_modules=cythonize(
            [*kernels, extension(SHARED, PACKAGE / "_detval_cython.c")],
            include_path=[str(STAGE)],
            shared_utility_qualified_name=SHARED,
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "initializedcheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "freethreading_compatible": True,
            },
        ),
        options={"build": {"build_base": str(STAGE)}, "build_ext": {"parallel": JOBS}},
    )
