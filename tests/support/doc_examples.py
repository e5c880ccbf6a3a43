"""Runs the examples of a Markdown page as a reader would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
# A program that follows a release's docs has to keep working.
RELEASED_PAGES = sorted(ROOT.glob("tests/stored/*/docs/*.md"))


def page_name(page):
    return "/".join(page.relative_to(ROOT).parts[-3:])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    if page in RELEASED_PAGES:  # cmd.exe would take a comment for arguments
        lines = [line.partition("  # ")[0] for line in lines]
    return [line for line in lines if line.startswith("detval ")]


def needs_torch(page):
    return any(re.search(r"torch|MeanAveragePrecision", code) for code in blocks(page, "python"))


def pages_with_examples(with_torch):
    return [
        page
        for page in PAGES + RELEASED_PAGES
        if (blocks(page, "python") or commands(page)) and needs_torch(page) == with_torch
    ]


def failures(page, folder):
    """The output of each example that does not exit with 0."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    script = folder / "page.py"
    script.write_text("\n".join(blocks(page, "python")), "utf-8")
    shell_lines = [f'"{sys.executable}" "{script}"']
    shell_lines += [f'"{sys.executable}" -m {line}' for line in commands(page)]
    runs = [
        subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, check=False)
        for line in shell_lines
    ]
    return [f"{run.args}\n{run.stderr}" for run in runs if run.returncode]
