"""Runs the Python blocks of the README and of every page in docs/.

A page's blocks run in order and share their names. They start with the names in `GIVEN`, in a
folder that holds video.mp4 and frames/ of the same scene, and "localhost:50051" stands for a real
server. A block with `<!-- not run -->` on the line before it is only compiled. The guide's blocks
are whole programs, which test_guide.py runs.
"""

import re
import sys
import types
from pathlib import Path

import pytest

from tests.client.footage import BOXES, JPEGS, PICTURES, write_folder, write_video

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    if page.name != "guide.md" and BLOCK.search(page.read_text(encoding="utf-8"))
]
GIVEN = {
    "frames": PICTURES,
    "frame": PICTURES[0],
    "jpegs": JPEGS,
    "jpeg": JPEGS[0],
    "box": tuple(BOXES[0]),
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_python_of_a_page_runs(page, server, tmp_path, monkeypatch):
    write_video(tmp_path / "video.mp4")
    write_folder(tmp_path / "frames")
    monkeypatch.chdir(tmp_path)
    # Dataclasses look their module up by name.
    module = types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    vars(module).update(GIVEN)
    text = page.read_text(encoding="utf-8")

    for block in BLOCK.finditer(text):
        # Blank lines make a traceback's line numbers those of the page.
        source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
        code = compile(source.replace("localhost:50051", server.address), page, "exec")
        if not block[1]:
            exec(code, vars(module))
