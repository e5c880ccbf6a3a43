"""python -m detval.compat: runs a script or a module with the stand-ins installed."""

import argparse
import os
import runpy
import sys

from detval.compat import startup
from detval.compat.installation import PACKAGES, install, uninstall


def _own_word_count(words: list[str]) -> int:
    """The program's own words follow, which argparse must not see."""
    count = 0
    while count < len(words) and words[count].startswith(("--", "-h")):
        count += 2 if words[count] == "--keep" else 1
    return count


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m detval.compat", "%(prog)s [--keep PACKAGE] (SCRIPT | -m MODULE) [ARGS ...]",
        "Runs a program with detval in place of the other evaluation packages.", allow_abbrev=False,
    )  # fmt: skip
    purpose = "leave this one as it is"
    parser.add_argument("--keep", action="append", default=[], choices=PACKAGES, help=purpose)
    count = _own_word_count(words := sys.argv[1:])
    arguments = parser.parse_args([word for word in words[:count] if word != "--"])
    command = words[count:]
    if is_module := bool(command) and command[0].startswith("-m"):
        command = command[1:] if command[0] == "-m" else [command[0][2:], *command[1:]]
    if not command:
        parser.error("name a script, or a module after -m")
    if not (is_module or os.path.exists(command[0])):
        parser.error(f"there is no script {command[0]!r}")
    sys.argv = command

    uninstall()  # what an outer one of these commands chose
    print(f"detval stands in for {', '.join(install(arguments.keep))}", file=sys.stderr)
    paths = [*startup.__path__, os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["DETVAL_COMPAT_KEEP"] = " ".join(arguments.keep)
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        # Python puts a script's folder where -m has put the working one.
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")


if __name__ == "__main__":
    main()
