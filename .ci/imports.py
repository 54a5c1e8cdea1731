"""No modules of the harness import each other in a circle."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

# The modules inside these folders are held to the rule one by one.
FAMILIES = ("analysis", "experiments")
SOURCE = Path("harness/src")


def module(path: list[str]) -> str:
    return "::".join(path[: 2 if path[0] in FAMILIES else 1])


imports: dict[str, set[str]] = {}
for file in SOURCE.rglob("*.rs"):
    own, text = module(list(file.relative_to(SOURCE).with_suffix("").parts)), file.read_text()
    paths = re.findall(r"crate::(\w+(?:::\w+)?)", text)
    paths += [name for names in re.findall(r"crate::\{(.*?)\}", text) for name in names.split(", ")]
    imports.setdefault(own, set()).update({module(path.split("::")) for path in paths} - {own})
TopologicalSorter(imports).prepare()
