from pathlib import Path

import pytest

from mlperf_track.blame.lock_files import read_lock_file
from mlperf_track.measure.envs.needs import NeedsReader
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import read_text

PYPI = 'source = { registry = "https://pypi.org/simple" }'
UV = f"""\
version = 1
requires-python = ">=3.9"

[[package]]
name = "app"
version = "0.1.0"
source = {{ editable = "." }}
dependencies = [
    {{ name = "numpy", version = "2.0.2", {PYPI}, marker = "python_full_version < '3.10'" }},
    {{ name = "numpy", version = "2.2.0", {PYPI}, marker = "python_full_version >= '3.10'" }},
    {{ name = "tqdm", extra = ["slack"] }},
]
[package.metadata]
requires-dist = [{{ name = "numpy" }}]

[[package]]
name = "numpy"
version = "2.0.2"
{PYPI}

[[package]]
name = "numpy"
version = "2.2.0"
{PYPI}

[[package]]
name = "tqdm"
version = "4.66.0"
{PYPI}
dependencies = [{{ name = "colorama", marker = "sys_platform == 'win32'" }}]
[package.optional-dependencies]
slack = [{{ name = "slack-sdk" }}]

[[package]]
name = "colorama"
version = "0.4.6"
{PYPI}

[[package]]
name = "slack-sdk"
version = "3.0"
{PYPI}
"""
POETRY = """\
[[package]]
name = "colorama"
version = "0.4.6"
python-versions = "!=3.0.*,>=2.7"
{windows}
[[package]]
name = "numpy"
version = "2.0.2"
python-versions = ">=3.9"

[[package]]
name = "numpy"
version = "2.2.0"
python-versions = ">=3.10"

[[package]]
name = "Slack_SDK"
version = "3.0"
python-versions = "*"
{extra}
[[package]]
name = "tqdm"
version = "4.66.0"

[package.dependencies]
colorama = {{version = "*", markers = "platform_system == \\"Windows\\""}}
slack-sdk = {{version = "*", optional = true, markers = "python_version >= \\"3\\" and extra == \\"slack\\""}}

[metadata]
lock-version = "2.1"
"""
PYLOCK = """\
lock-version = "1.0"
created-by = "hand"
default-groups = ["default"]
packages = [
    {name = "app", directory = {path = "."}},
    {name = "colorama", version = "0.4.6", marker = "sys_platform == 'win32'"},
    {name = "numpy", version = "2.0.2", marker = "python_version < '3.10'"},
    {name = "numpy", version = "2.2.0", marker = "python_version >= '3.10'"},
    {name = "slack-sdk", version = "3.0", marker = "'default' in dependency_groups"},
    {name = "sphinx", version = "8.0", marker = "'docs' in extras"},
    {name = "tqdm", version = "4.66.0"},
]
"""
FORMATS = {
    "uv": UV,
    "poetry 1": POETRY.format(windows="", extra=""),
    "poetry 2": POETRY.format(
        windows="""markers = {main = "os_name == 'nt'"}""",
        extra="""markers = 'python_version >= "3" and extra == "x"'""",
    ),
    "pylock": PYLOCK,
}


def read(tmp_path, text, python="3.12"):
    path = tmp_path / "old.lock"
    path.write_bytes(text.encode())
    reader = NeedsReader(read_text, tmp_path, Path("/none"), Path("/none"), frozenset(), tmp_path)
    return read_lock_file(path, python, lambda path: reader.needs(files=[path]).lines)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("python", "numpy"), [("3.9", "2.0.2"), ("3.12", "2.2.0")])
def test_each_format_gives_what_applies_to_this_python_and_platform(tmp_path, name, python, numpy):
    as_saved_on_windows = "\ufeff" + FORMATS[name].replace("\n", "\r\n")
    for text in (FORMATS[name], as_saved_on_windows):
        assert read(tmp_path, text, python) == [f"numpy=={numpy}", "slack-sdk==3.0", "tqdm==4.66.0"]


def test_a_freeze_loses_the_project_itself_and_files_of_another_machine(tmp_path, caplog):
    text = "## frozen\n-e .\nnumpy==2.2.0 \\\n  --hash=sha256:00\nsix @ file:///croot/six_1/work\nversion==1.0\n"
    assert read(tmp_path, text) == ["numpy==2.2.0", "version==1.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no package"),
        ("Package Version\n------- -------\nnumpy   2.2.0\n", "give that of `pip freeze`"),
        ('{"default": {}}', "Pipfile.lock"),
        ('[project]\nname = "app"\n', "no whole uv.lock"),
        (UV.replace('name = "tqdm"\n', "<<<<<<< HEAD\n"), "at line 27"),
        (PYLOCK.replace('"1.0"', '"2.0"'), "only 1.x is known"),
        (PYLOCK.replace('"4.66.0"', "4"), "Expected `str`"),
        ("numpy 2.2.0\n", "'numpy 2.2.0' is not a requirement"),
    ],
)
def test_any_other_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    with pytest.raises(TrackError) as raised:
        read(tmp_path, text)
    assert message in str(raised.value)
    assert "old.lock" in str(raised.value)
