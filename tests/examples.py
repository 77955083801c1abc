"""The examples in the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    text = "".join(page.read_text() for page in PAGES)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands():
    """Return the arguments of each `kervox` line, page by page."""
    script = "".join(blocks("sh")).replace("\\\n", "")
    lines = (shlex.split(line, comments=True) for line in script.splitlines())
    return [line[1:] for line in lines if line[:1] == ["kervox"]]
