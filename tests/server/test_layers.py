"""A folder says what its files may import, as the table in docs/architecture.md does."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import keepsight_server

ROOT = Path(keepsight_server.__file__).parent
PROTOCOL = {"keepsight", "google", "grpc"}
PLAIN_PYTHON = PROTOCOL | {"asyncio", "threading", "socket"}
# For each folder: the other folders that it may import, and the libraries that it may not.
RULES = {
    "process": ({"api", "runtime", "relay", "store", "telemetry"}, set()),
    "api": ({"runtime", "relay", "messages", "session", "media", "store", "telemetry"}, set()),
    "runtime": ({"messages", "session", "media", "store", "telemetry"}, PROTOCOL),
    "messages": ({"session", "media"}, {"asyncio"}),
    "session": ({"media", "telemetry"}, PLAIN_PYTHON),
    "media": (set(), PROTOCOL | {"asyncio"}),
    "store": ({"telemetry"}, PROTOCOL),
    "relay": ({"telemetry"}, PROTOCOL),
    "telemetry": (set(), PROTOCOL),
}


def imported_modules(file):
    package = ".".join(file.parent.relative_to(ROOT.parent).parts)
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_folder_has_a_rule():
    assert {each.parent.name for each in ROOT.glob("*/__init__.py")} == RULES.keys()


@pytest.mark.parametrize("folder", RULES)
def test_a_folder_imports_only_what_it_may(folder):
    allowed, banned = RULES[folder]
    imports = [
        name.split(".") for file in (ROOT / folder).rglob("*.py") for name in imported_modules(file)
    ]
    folders = {parts[1] for parts in imports if parts[0] == ROOT.name} & RULES.keys()
    assert folders <= allowed | {folder}
    assert not {parts[0] for parts in imports} & banned
