"""Builds the Cython kernels. Everything else is in pyproject.toml."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# DETVAL_SANITIZE=1 builds with AddressSanitizer, UBSan and Cython's bounds checks.
SANITIZE = os.environ.get("DETVAL_SANITIZE") == "1"
MSVC = sys.platform == "win32"

# Fused multiply-add would change the last bit of an overlap.
compile_flags = ["/O2", "/fp:strict"] if MSVC else ["-O3", "-g0", "-ffp-contract=off"]
link_flags = []
if SANITIZE:
    link_flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
    compile_flags += [*link_flags, "-O1", "-g1", "-fno-omit-frame-pointer", "-fno-wrapv"]

# Cython finds a module's .pxd by its package path, so csrc/ is copied into that layout.
STAGE = Path("build", "sanitize" if SANITIZE else "cython")
PACKAGE = STAGE / "detval" / "_kernels"
shutil.copytree("csrc", PACKAGE, dirs_exist_ok=True)
for package in (PACKAGE, PACKAGE.parent):
    (package / "__init__.py").touch()


def kernel(source: Path) -> Extension:
    extension = Extension(
        f"detval._kernels.{source.stem}",
        [(PACKAGE / source.name).as_posix()],
        include_dirs=["csrc"],
        depends=[path.as_posix() for path in Path("csrc").iterdir()],  # also fills the sdist
        extra_compile_args=list(compile_flags),
        extra_link_args=link_flags,
    )
    if source.stem == "read_json":
        extension.language = "c++"
        extension.sources.append("csrc/simdjson_library.cpp")
        extension.include_dirs += find_spec("simdjson").submodule_search_locations
        extension.extra_compile_args.append("/std:c++17" if MSVC else "-std=c++17")
    return extension


setup(
    ext_modules=cythonize(
        [kernel(source) for source in sorted(Path("csrc").glob("*.pyx"))],
        include_path=[str(STAGE)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build": {"build_base": str(STAGE)}, "build_ext": {"parallel": os.cpu_count()}},
)
