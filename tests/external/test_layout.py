"""The source keeps the layout that docs/architecture.md describes."""

import re
from collections import defaultdict
from pathlib import Path

SRC = Path(__file__).parents[2] / "src"
LITERAL_OR_COMMENT = re.compile(r'r#"[\s\S]*?"#|\'(?:\\.|[^\\\'])\'|"(?:\\[\s\S]|[^"\\])*"|//.*')


def module_of(file):
    parts = file.relative_to(SRC).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(file):
    """A file without its comments, its texts and its unit tests."""
    code = LITERAL_OR_COMMENT.sub('""', file.read_text())
    return re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", code)[0]


FILES = {module_of(file): file for file in SRC.rglob("*.rs") if file.stem not in ("main", "tests")}
CODE = {module: code_of(file) for module, file in FILES.items()}


def flatten(tree):
    """`a::{b, c::{d}}` as `a::b` and `a::c::d`."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")
    while "{" in tree:
        tree = innermost.sub(lambda group: ",".join(group[1] + item for item in group[2].split(",") if item), tree)
    return tree.split(",")


def imports(module):
    """The name that each `use` binds, its path, and whether it is only passed on."""
    for found in re.finditer(r"(pub(?:\(\w+\))? )?\buse ([^;]+);", CODE[module]):
        tree = re.sub(r"\s+", "", re.sub(r"\s+as\s+", "@", found[2]))
        for item in flatten(tree):
            path, _, alias = item.partition("@")
            segments = path.removesuffix("::self").split("::")
            yield alias or segments[-1], segments, bool(found[1])


IMPORTS = {module: list(imports(module)) for module in FILES}


def defining_module(module, segments, depth=0):
    """The module of this crate that defines what a path names, or None."""
    here = module
    for position, segment in enumerate(segments):
        bound = [path for name, path, _ in IMPORTS[here] if name == segment]
        if segment == "crate":
            here = ()
        elif segment == "super":
            here = here[:-1]
        elif (*here, segment) in FILES:
            here = (*here, segment)
        elif bound and depth < 9:
            return defining_module(here, bound[0] + segments[position + 1 :], depth + 1)
        elif segment != "self":
            return here if position > 0 else None
    return here


def dependencies(module):
    body = re.sub(r"\buse [^;]+;", "", CODE[module])
    paths = [path.split("::") for path in re.findall(r"\b\w+(?:::\w+)+", body)]
    for name, path, is_passed_on in IMPORTS[module]:
        is_used_here = name in ("*", "_") or re.search(rf"\b{name}\b(?!::)(?<!mod {name})", body)
        if is_used_here or not (is_passed_on or name.islower()):
            paths.append(path)
    return {defining_module(module, path) for path in paths} - {None, module}


GRAPH = {module: dependencies(module) for module in FILES}


def reached_from(module):
    reached = set()
    waiting = [module]
    while waiting:
        new = GRAPH[waiting.pop()] - reached
        reached |= new
        waiting.extend(new)
    return reached


def test_the_graph_sees_through_imports_and_re_exports():
    assert ("pipeline", "run") in GRAPH[()]
    assert ("lake", "manifest") in reached_from(("cli", "run"))


def test_no_files_depend_on_each_other():
    reached = {module: reached_from(module) for module in FILES}
    cycles = defaultdict(list)
    for module in FILES:
        partners = frozenset(other for other in reached[module] if module in reached[other])
        if partners:
            cycles[partners].append("/".join(module))
    assert list(cycles.values()) == []


def test_each_folder_says_what_it_must_not_know():
    silent = [file for file in SRC.rglob("mod.rs") if "//! Must not know" not in file.read_text()]
    assert silent == []
