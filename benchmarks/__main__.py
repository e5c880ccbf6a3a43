"""Times detval beside its peers, and fails if its numbers differ from the oracle's."""

import argparse
import json
import platform
import sys
from dataclasses import asdict, replace
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.comparison import Comparison
from benchmarks.jobs import job_names, load_job
from benchmarks.measurement import Case
from benchmarks.report import report_lines, scaling_lines
from benchmarks.runner import Outcome, available_cores, is_installed, run_interleaved
from benchmarks.tools import ORACLES, TOOLS
from benchmarks.workloads.cache import workload_files
from benchmarks.workloads.catalog import WORKLOADS, Workload

OWN_FILES = "your files"


def create_parser() -> argparse.ArgumentParser:
    jobs = "".join(f"\n  {name:<12}{load_job(name).__doc__}" for name in job_names())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"jobs:{jobs}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}")
    add("--job", choices=job_names(), default="files", help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--runs", type=int, default=5, help="slow tools run once; default: %(default)s")
    add("--threads", type=int, default=len(available_cores()), help="default: every core")
    add("--scaling", action="store_true", help="also time detval on one thread")
    add(
        "--tools",
        nargs="+",
        choices=TOOLS,
        metavar="TOOL",
        help=f"any of {', '.join(TOOLS)}; default: all, less the slow ones on heavy workloads",
    )
    add("--files", nargs=2, type=Path, metavar=("GT", "DT"), help="run on your own two files")
    add("--iou-type", choices=TOOLS["detval"].iou_types, default="bbox", help="of --files")
    add("--protocol", choices=ORACLES, default="coco", help="of --files")
    add("--timeout", type=float, default=1800, help="seconds for one run; default: %(default)s")
    add("--cache", type=Path, default=Path(".workloads"), help="default: %(default)s")
    add("--json", type=Path, metavar="OUT", help="also write every run's figures here")
    return parser


def choose_workloads(args: argparse.Namespace) -> dict[str, Workload]:
    names = args.workloads or ([] if args.files else load_job(args.job).DEFAULT_WORKLOADS)
    own = Workload(iou_type=args.iou_type, protocol=args.protocol)
    return {name: WORKLOADS[name] for name in names} | ({OWN_FILES: own} if args.files else {})


def choose_tools(args: argparse.Namespace, workload: Workload) -> tuple[list[str], list[str]]:
    """The tools to run, and those left out as too slow."""
    tools = [tool for tool in args.tools or TOOLS if workload.protocol in TOOLS[tool].protocols]
    tools = [tool for tool in tools if workload.iou_type in TOOLS[tool].iou_types]
    too_slow = [tool for tool in tools if TOOLS[tool].slow and workload.heavy and not args.tools]
    return [tool for tool in tools if tool not in too_slow], too_slow


def usage_error(args: argparse.Namespace) -> str | None:
    if unknown := set(args.workloads) - set(WORKLOADS):
        return f"unknown workload {min(unknown)!r}; choose from {', '.join(WORKLOADS)}"
    if args.runs < 1 or args.seed < 0 or not 1 <= args.threads <= len(available_cores()):
        return f"need --runs >= 1, --seed >= 0 and --threads from 1 to {len(available_cores())}"
    for path in args.files or []:
        if not path.is_file():
            return f"no such file: {path}"
    for workload in choose_workloads(args).values():
        for tool in ("detval", ORACLES[workload.protocol]):
            if tool in choose_tools(args, workload)[0] and not is_installed(tool):
                return f"{tool} is not installed; install it, or leave it out with --tools"
    return None


def compare(args: argparse.Namespace, name: str, workload: Workload) -> Comparison:
    paths = args.files if name == OWN_FILES else workload_files(name, args.seed, args.cache)
    sizes = " + ".join(f"{path.stat().st_size / 1e6:,.1f}" for path in paths)
    print(f"\n{name} ({sizes} MB), job {args.job}", flush=True)
    tools, too_slow = choose_tools(args, workload)
    truth, detections = map(str, paths)
    cases = [Case(tool, truth, detections, workload.options, args.threads) for tool in tools]
    alone = [replace(c, threads=1) for c in cases if c.tool == "detval" and args.scaling]
    results = run_interleaved(args.job, cases + alone, args.runs, args.timeout)
    outcomes = dict(zip(tools, results, strict=False))
    outcomes |= {tool: Outcome(skipped="too slow here; name it in --tools") for tool in too_slow}
    oracle = ORACLES[workload.protocol]
    return Comparison(args.job, name, oracle, outcomes, args.threads, *results[len(tools) :])


def main() -> int:
    parser = create_parser()
    args = parser.parse_args()
    if error := usage_error(args):
        parser.error(error)
    setup = {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "threads": args.threads,
        "seed": args.seed,
        **{tool: found.version for tool in TOOLS for found in distributions(name=tool)},
    }
    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    comparisons = []
    for name, workload in choose_workloads(args).items():
        comparisons.append(compare(args, name, workload))
        print(*report_lines(comparisons[-1]), sep="\n", flush=True)
        if args.json:  # after each workload, so that an interrupted run keeps its figures
            results = [asdict(comparison) for comparison in comparisons]
            args.json.write_text(json.dumps({"setup": setup, "results": results}, indent=2))
    for line in scaling_lines(comparisons):
        print(line)
    return 0 if all(comparison.exactness()[0] for comparison in comparisons) else 1


if __name__ == "__main__":
    sys.exit(main())
