"""Builds the manual as a searchable site in .site/html, and fails on a broken link or a page that is not listed.

The pages link to READMEs and examples all over the checkout, so whatever they lead to is gathered in one folder first.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from projects import ROOT

SITE = ROOT / ".site"
CONTENTS = ROOT / "docs" / "index.md"
_CODE = re.compile(r"(?s)```.*?```")
_LINK = re.compile(r"\]\((?!https?:)([^)#\s]+)")
_MERMAID = {"name": "mermaid", "class": "mermaid", "format": "pymdownx.superfences.fence_code_format"}
_SETTINGS = {
    "site_name": "Toolhaft",
    "docs_dir": "pages",
    "site_dir": "html",
    "use_directory_urls": False,
    "theme": {"font": False, "features": ["content.code.copy", "navigation.footer", "search.highlight"]},
    "markdown_extensions": [
        "tables",
        {"toc": {"permalink": True}},
        {"pymdownx.superfences": {"custom_fences": [_MERMAID]}},
    ],
}


def linked_files(page: Path) -> Iterator[Path]:
    for target in _LINK.findall(_CODE.sub("", page.read_text("utf-8"))):
        if not (path := (page.parent / target).resolve()).is_file():
            sys.exit(f"{page.relative_to(ROOT)} links to {target}, which is no file")
        yield path


def reachable_from(start: Path) -> set[Path]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(linked_files(waiting.pop())) - found
        found |= new
        waiting += [path for path in new if path.suffix == ".md"]
    return found


def menu() -> Iterator[dict[str, Any]]:
    yield {"Toolhaft": "README.md"}
    yield {"Contents": "docs/index.md"}
    for section in CONTENTS.read_text("utf-8").split("\n## ")[1:]:
        pages = re.findall(r"\[(.+)\]\((.+)\)", section)
        yield {section.partition("\n")[0]: [{title: f"docs/{path}"} for title, path in pages]}


def main() -> None:
    if unlisted := set(CONTENTS.parent.rglob("*.md")) - {CONTENTS, *linked_files(CONTENTS)}:
        sys.exit(f"docs/index.md does not list {min(unlisted).relative_to(ROOT)}")
    shutil.rmtree(SITE, ignore_errors=True)
    for path in reachable_from(ROOT / "README.md"):
        (copy := SITE / "pages" / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (SITE / "mkdocs.yml").write_text(json.dumps(_SETTINGS | {"nav": list(menu())}), "utf-8")
    sys.exit(subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=SITE).returncode)


if __name__ == "__main__":
    main()
