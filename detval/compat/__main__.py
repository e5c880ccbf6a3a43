"""python -m detval.compat: runs a script or a module with the stand-ins installed."""

import argparse
import os
import runpy
import sys

from detval.compat import startup
from detval.compat.installation import PACKAGES, install, uninstall


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m detval.compat", "%(prog)s [--keep PACKAGE] (SCRIPT | -m MODULE) [ARGS ...]",
        "Runs a program with detval in place of the other evaluation packages.", allow_abbrev=False,
    )  # fmt: skip
    add = parser.add_argument
    add("--keep", action="append", default=[], choices=PACKAGES, help="leave this one as it is")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="a module, and its arguments")
    add("script", nargs=argparse.REMAINDER, help="a script, and its arguments")
    arguments = parser.parse_args()
    # Taken from the end as they were typed, since argparse drops a "--".
    if not (command := arguments.module or arguments.script):
        parser.error("name a script, or a module after -m")
    sys.argv = sys.argv[sys.argv.index(command[0], 1 + 2 * len(arguments.keep)) :]
    if not (arguments.module or os.path.exists(command[0])):
        parser.error(f"there is no script {command[0]!r}")

    uninstall()  # what an outer one of these commands chose
    print(f"detval stands in for {', '.join(install(arguments.keep))}", file=sys.stderr)
    paths = [*startup.__path__, os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["DETVAL_COMPAT_KEEP"] = " ".join(arguments.keep)
    if arguments.module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        # Python puts a script's folder where -m has put the working one.
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    main()
