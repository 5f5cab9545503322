"""The checks that the project runs on itself must be able to fail."""

import os
import re
import shutil
import subprocess
import sys

import check_types
import lint_imports
import pytest
import release
from projects import ROOT, Project


def run_page(tmp_path, *blocks):
    page = tmp_path / "page.md"
    page.write_text("".join(f"Text.\n\n```python\n{block}\n```\n\n```sh\nnot python\n```\n" for block in blocks))
    return subprocess.run([sys.executable, ROOT / "scripts" / "run_examples.py", page], capture_output=True, text=True)


def test_the_blocks_of_a_page_share_a_namespace_and_may_await(tmp_path):
    done = run_page(
        tmp_path, "import asyncio\nx = await asyncio.sleep(0, 1)", "assert asyncio.run(asyncio.sleep(0, x))"
    )
    assert (done.returncode, done.stdout) == (0, "pages: 1 passed, 0 failed\n")


def test_a_failing_block_is_reported_at_its_line(tmp_path):
    done = run_page(tmp_path, "import asyncio", "await asyncio.sleep(0)\nassert False")
    assert done.returncode == 1
    assert 'page.md", line 14' in done.stdout


PRIVATE_USES = {
    "import toolhaft.execution.gate": "toolhaft.execution.gate",
    "from toolhaft.execution import gate": "toolhaft.execution.gate",
    "from toolhaft.execution.executor import Executor": "toolhaft.execution.executor.Executor",
    "from toolhaft.execution import Executor": None,
    "from toolhaft.errors import Blocked": None,
    "from toolhaft.compression.testing import check_format": None,
    "from toolhaft.compression.testing import Compressor": "toolhaft.compression.testing.Compressor",
    "from .langchain.context import TARGET": "toolhaft.integrations.langchain.context.TARGET",
    "from toolhaft.integrations import langchain": None,
    "langchain.results": "toolhaft.integrations.langchain.results",
    "require('toolhaft.openapi.urls', 'toolhaft-openapi')": "toolhaft.openapi.urls",
}


def test_each_import_rule_can_be_broken(tmp_path):
    lint_imports.unpack(tmp_path)
    (tmp_path / "toolhaft/tools/stray.py").write_text("import toolhaft.execution")
    (tmp_path / "toolhaft/integrations/stray.py").write_text("\n".join(PRIVATE_USES))
    with (tmp_path / "toolhaft/errors.py").open("a") as module:
        module.write("import some_framework")
    command = [sys.executable, "-c", "import sys, lint_imports; sys.exit(lint_imports.lint(sys.argv[1]))", tmp_path]
    done = subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, text=True)
    assert done.returncode == 1
    assert "toolhaft.tools.stray -> toolhaft.execution" in done.stdout
    reported = re.findall(r"stray:(\d+) uses (\S+),", " ".join(done.stdout.split()))
    assert reported == [(str(line), path) for line, path in enumerate(PRIVATE_USES.values(), 1) if path]
    assert "toolhaft.errors -> some_framework" in done.stdout


def test_the_type_check_passes_once_a_missing_package_is_installed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (tmp_path / "src").mkdir()
    (tmp_path / "src/user.py").write_text("from space import part")
    assert check_types.check(sys.executable, tmp_path / "cache") == 1
    (tmp_path / "site/space/part").mkdir(parents=True)
    for name in ("__init__.py", "py.typed"):
        (tmp_path / "site/space/part" / name).touch()
    assert check_types.check(sys.executable, tmp_path / "cache") == 0


def test_the_workflows_pass_actionlint():
    if not shutil.which("actionlint") and not os.environ.get("TOOLHAFT_REQUIRE_SERVICES"):
        pytest.skip("needs actionlint; conda-forge has it")
    subprocess.run(["actionlint", *sorted(ROOT.glob(".github/workflows/*.yml"))], cwd=ROOT, check=True)


@pytest.mark.parametrize("changelog", ["", "## 1.0.0\n\nOld.\n", "## 1.1.0\n\n## 1.0.0\n\nOld.\n", "## 1.1.01\nNew.\n"])
def test_a_release_needs_its_own_changelog_section(tmp_path, monkeypatch, changelog):
    monkeypatch.setattr(release, "ROOT", tmp_path)
    (tmp_path / "CHANGELOG.md").write_text(changelog)
    with pytest.raises(SystemExit, match=r"## 1\.1\.0"):
        release.changes(Project(tmp_path, {"project": {"version": "1.1.0"}}))


def test_a_release_needs_a_clean_tree_and_a_higher_version(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "ROOT", tmp_path)
    release.git("init", "--quiet")
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    release.git(*author, "commit", "--allow-empty", "--no-gpg-sign", "--message", "Test")
    release.git("tag", "--no-sign", "core-v0.10.0")
    release.check_is_new("core", "0.11.0")
    release.check_is_new("mcp", "0.1.0")
    for version in ("0.9.0", "0.10.0"):
        with pytest.raises(SystemExit, match="released already"):
            release.check_is_new("core", version)
    (tmp_path / "stray.py").touch()
    with pytest.raises(SystemExit, match="uncommitted"):
        release.check_is_new("core", "0.11.0")
