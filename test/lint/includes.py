"""Checks that includes point one way, and that plugins see nothing of core."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A module may include those before it in this list.
LOWER = ["base", "system", "config", "dataset", "metrics", "results", "protocol"]
ALLOWED = {
    **{module: set(LOWER[: place + 1]) for place, module in enumerate(LOWER)},
    "worker": {"base", "system", "protocol", "worker"},
    "runner": {*LOWER, "runner"},
    "report": {*LOWER, "report"},
    "cli": {*LOWER, "runner", "report", "cli"},
}

# These serve one subcommand each, so the rest of `runner` may not build on them.
LEAVES = {"tune", "compare", "contract"}


def includes(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line):
            yield number, found[1]


def is_allowed(path: Path, included: str) -> bool:
    top, module = path.relative_to(ROOT).parts[:2]
    if top == "plugin-api":
        beside = (path.parent / included).resolve()
        return beside.is_relative_to(ROOT / top) and not (ROOT / "core" / included).exists()
    first = included.split("/")[0]
    if first == "..":
        return False
    if (ROOT / "core" / included).exists():
        folder = (ROOT / "core" / included).parent
        if module == "runner" and folder.name in LEAVES:
            return path.parent == folder
        return top == "core" and first in ALLOWED[module]
    if (ROOT / "plugins" / included).exists():
        return top == "plugins" and first in {module, "common"}
    return True


def main() -> None:
    faults = [
        f"{path.relative_to(ROOT)}:{number}: may not include {included}"
        for top in ("core", "plugins", "plugin-api")
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in {".c", ".h", ".cpp", ".hpp"}
        for number, included in includes(path)
        if not is_allowed(path, included)
    ]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
