import pytest

from toolhaft.errors import ConfigError
from toolhaft.testing.support import Support, read_support


def test_declarations_are_read_and_no_file_declares_nothing(tmp_path):
    path = tmp_path / "support.toml"
    assert read_support(path) == Support(("openai_chat",), None, {}, {})
    path.write_text('version = 1\n[unsupported]\nimages = "Text only."', encoding="utf-8-sig")
    assert read_support(path).with_helpers == read_support(path).without_helpers == {"images": "Text only."}


def test_each_agent_has_its_own_gaps(tmp_path):
    path = tmp_path / "support.toml"
    path.write_text(
        'wires = ["anthropic"]\ninternals = "Wraps the parser."\n'
        '[unsupported_without_helpers]\n"images on anthropic" = "a"\n[unsupported_with_helpers]\nsync = "b"'
    )
    assert read_support(path) == Support(
        ("anthropic",), "Wraps the parser.", {"images on anthropic": "a"}, {"sync": "b"}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[unsupported]\napproval = "Too hard."', "'approval' cannot be declared"),
        ('[unsupported]\nimages = " "', "images needs a reason"),
        ("[unsupported]\nimages = true", "images needs a reason"),
        ('images = "No table."', "may hold only `version = 1`"),
        ('wires = ["morse"]', "wires must list"),
        ("internals = true", "internals must say"),
        ('[unsupported]\n"images on mondays" = "No."', "not on 'mondays'"),
        ("version = 2", "version = 1"),
        ("[unsupported", "is not TOML"),
    ],
)
def test_a_bad_declaration_is_refused(tmp_path, text, message):
    path = tmp_path / "support.toml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_support(path)
