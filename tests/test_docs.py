import re

import pytest
from projects import ROOT, project_folders
from public_names import FRAMEWORKS, OTHERS, promised

PAGES = sorted(
    path
    for pattern in ("*.md", "docs/**/*.md", "*/README.md", "plugins/*/README.md", "examples/*/README.md")
    for path in ROOT.glob(pattern)
    if not path.parent.name.startswith(".")
)


@pytest.mark.parametrize("project", sorted({name.partition(".")[0] for name in FRAMEWORKS} | OTHERS.keys()))
def test_each_promised_name_has_an_environment_and_is_in_the_reference(project):
    assert project in project_folders()
    references = "".join(
        (ROOT / "docs" / "reference" / name).read_text("utf-8") for name in ("api.md", "plugin-api.md")
    )
    documented = set(re.findall(r"^\| `(?:async )?(\w+)", references, re.MULTILINE))
    assert {name.partition(".")[0] for names in promised(project).values() for name in names} <= documented


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)(?:#[\w-]*)?\)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_troubleshooting_quotes_real_messages():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("core/src/**/*.py"))
    quoted = re.findall(r"^### `(.+)`$", (ROOT / "docs/guides/troubleshooting.md").read_text("utf-8"), re.MULTILINE)
    assert quoted
    assert [text for text in quoted if text not in sources.replace("{status}", "pending")] == []
