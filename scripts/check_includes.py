#!/usr/bin/env python3
"""usage: scripts/check_includes.py [SRC]

Fails on an include that points up the list of layers in SRC/meson.build, or that closes a circle.
x.c and x.h count as one module."""

import graphlib
import re
import sys
from pathlib import Path


def read_layers(src: Path) -> list[str]:
    """From the bottom up."""
    listed = re.search(r"foreach layer : \[(.*?)\]", (src / "meson.build").read_text(), re.DOTALL)
    return re.findall(r"'(\w+)'", listed[1]) if listed else []


def find_problems(src: Path) -> list[str]:
    layers = read_layers(src)
    problems = []
    uses: dict[str, set[str]] = {}
    for path in sorted(p for p in src.rglob("*") if p.suffix in (".c", ".cc", ".h")):
        name = path.relative_to(src)
        if name.parts[0] not in layers:
            problems.append(f"{name}: its folder is not among the layers in meson.build")
            continue
        allowed = layers[: layers.index(name.parts[0]) + 1]
        for header in re.findall(r'^\s*#\s*include "(.+?)"', path.read_text(), re.MULTILINE):
            if Path(header).parts[0] not in allowed:
                problems.append(f"{name}: {header} is not in its layer or one below")
            elif Path(header).with_suffix("") != name.with_suffix(""):
                uses.setdefault(str(name.with_suffix("")), set()).add(
                    str(Path(header).with_suffix(""))
                )
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        problems.append("includes go in a circle: " + " -> ".join(reversed(error.args[1])))
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(find_problems(Path(sys.argv[1] if sys.argv[1:] else "src"))) or None)
