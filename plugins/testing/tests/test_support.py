import pytest

from toolhaft.errors import ConfigError
from toolhaft.testing.support import read_unsupported


def test_declarations_are_read_and_no_file_declares_nothing(tmp_path):
    path = tmp_path / "support.toml"
    assert read_unsupported(path) == {}
    path.write_text('version = 1\n[unsupported]\nimages = "Text only."', encoding="utf-8-sig")
    assert read_unsupported(path) == {"images": "Text only."}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[unsupported]\napproval = "Too hard."', "'approval' cannot be declared"),
        ('[unsupported]\nimages = " "', "images needs a reason"),
        ("[unsupported]\nimages = true", "images needs a reason"),
        ('images = "No table."', r"only `version = 1` and an \[unsupported\] table"),
        ("version = 2", "version = 1"),
        ("[unsupported", "is not TOML"),
    ],
)
def test_a_bad_declaration_is_refused(tmp_path, text, message):
    path = tmp_path / "support.toml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_unsupported(path)
