import subprocess
import sys

import pytest

import toolhaft
from toolhaft import (
    IntegrationBase,
    IntegrationError,
    MissingDependency,
    ToolContext,
    ToolUsageError,
    bind_approval,
    export_tools,
    load_tools,
    tool,
    use_context,
)
from toolhaft.execution import Bridge
from toolhaft.plugins import register_plugin, require

TOOLS = "from toolhaft import tool, ToolRegistry\n@tool\ndef one(): return 1\n@tool\ndef two(): return 2\n"


def python(code, cwd=None):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True, check=True).stdout


def test_every_exported_name_resolves():
    assert all(getattr(toolhaft, name).__name__ == name for name in toolhaft.__all__ if name != "hookimpl")


def test_defining_a_tool_loads_nothing_heavy():
    loaded = python(TOOLS + "import sys; print(*sys.modules)").split()
    assert not {"asyncio", "pluggy", "sqlite3", "click", "toolhaft.approval"} & set(loaded)


class Plain(IntegrationBase):
    def export_tool(self, spec, *, executor=None):
        return Bridge("plain", spec, executor)

    def bind_context(self, native):
        return ToolContext(user=native, tenant="from the framework")


def test_an_exported_tool_goes_through_bind_context_under_the_hosts_context():
    @tool
    def who(ctx: ToolContext) -> list:
        return [ctx.user, ctx.tenant]

    register_plugin("plain", Plain())
    elsewhere = who.spec.replace(name="elsewhere", targets=["other"])
    (exported,) = export_tools([who, elsewhere], "plain")
    with use_context(tenant="acme"):
        assert exported.run_sync({}, "ann").value == ["ann", "acme"]
    with pytest.raises(ToolUsageError, match="targets"):
        Bridge("plain", elsewhere)
    with pytest.raises(IntegrationError, match="does not implement bind_approval"):
        bind_approval("plain", None)


def test_a_faulty_plugin_fails_only_when_it_is_asked_for(tmp_path):
    for name, needs, body in (("broken", ">=0.1", "1 / 0"), ("future", ">=99", ""), ("good", ">=0.1", "")):
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\nRequires-Dist: toolhaft{needs}\n")
        (info / "entry_points.txt").write_text(f"[toolhaft]\n{name} = {name}_plugin\n")
        (tmp_path / f"{name}_plugin.py").write_text(body)
    code = """
import sys
from toolhaft.plugins import *
assert {"broken", "future", "good"} <= {plugin.name for plugin in list_plugins()}
assert not [name for name in sys.modules if name.endswith("_plugin") and "." not in name]
for name in ("broken", "future", "good"):
    try: print(plugin_hooks(name) and "loaded")
    except Exception as error: print(type(error).__name__, error)
"""
    broken, future, good = python(code, tmp_path).splitlines()
    assert "PluginError" in broken and "ZeroDivisionError" in broken
    assert "PluginError" in future and "toolhaft>=99" in future
    assert good == "loaded"


def test_whatever_is_missing_says_how_to_install_it():
    with pytest.raises(MissingDependency, match=r"\./plugins/absent_one"):
        export_tools([], "absent_one")
    with pytest.raises(MissingDependency, match=r"'\./plugins/strands\[run\]'"):
        require("absent_module", install="toolhaft-strands[run]")


def test_an_installed_plugins_missing_extra_names_its_packages_and_no_folder_of_ours(tmp_path):
    (info := tmp_path / "toolhaft_acme-1.dist-info").mkdir()
    needs = ("toolhaft", "acme>=2", "acme-run[fast]<3; extra == 'run'", "other; extra == 'other'")
    (info / "METADATA").write_text(
        "Name: toolhaft-acme\nVersion: 1\n" + "".join(f"Requires-Dist: {n}\n" for n in needs)
    )
    command = python("from toolhaft.plugins import *; print(install_command('toolhaft-acme[run]'))", tmp_path)
    assert command.endswith("pip install 'acme-run[fast]<3'\n")


class Misspelt(IntegrationBase):
    def export_tools(self, spec, *, executor=None): ...


class Mistaken(IntegrationBase):
    def export_tool(self, spec, runner): ...


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [(Plain, "instance"), (5, "no hook"), (Misspelt(), "did you mean export_tool"), (Mistaken(), "runner")],
)
def test_a_plugin_that_cannot_work_is_refused_when_it_is_loaded(plugin, cause):
    with pytest.raises(toolhaft.PluginError, match=cause):
        register_plugin("unusable", plugin)


def test_a_context_can_be_bound_on_export():
    @tool
    def who(ctx: ToolContext) -> str:
        return ctx.tenant

    register_plugin("plain", Plain())
    (exported,) = export_tools([who], "plain", context=ToolContext(tenant="bound"))
    with use_context(tenant="stale"):
        assert exported.run_sync({}).text == "bound"


@pytest.mark.parametrize(
    ("extra", "suffix", "names"),
    [
        ("", "", ["one", "two"]),
        ("", ":two", ["two"]),
        ("chosen = ToolRegistry([one])", "", ["one"]),
        ("both = [two, one]", ":both", ["two", "one"]),
    ],
)
def test_tools_load_from_a_file(tmp_path, extra, suffix, names):
    (path := tmp_path / "my tools.py").write_text(TOOLS + extra, encoding="utf-8-sig", newline="\r\n")
    assert load_tools(f"{path}{suffix}").names == names


def test_the_case_of_a_files_extension_does_not_matter(tmp_path):
    (path := tmp_path / "TOOLS.PY").write_text(TOOLS)
    assert "one" in load_tools(path)


def test_tools_load_from_a_module(tmp_path):
    (tmp_path / "shop.py").write_text(TOOLS)
    assert python("import toolhaft; print(toolhaft.load_tools('shop:one').names)", tmp_path) == "['one']\n"


@pytest.mark.parametrize(
    ("body", "suffix", "cause"),
    [("", "", "no tools"), (TOOLS, ":three", "has no 'three'"), (TOOLS + "a = b = ToolRegistry([one])", "", "several")],
)
def test_a_source_without_clear_tools_is_refused(tmp_path, body, suffix, cause):
    (path := tmp_path / "tools.py").write_text(body)
    with pytest.raises(ToolUsageError, match=cause):
        load_tools(f"{path}{suffix}")
