"""The examples run, and the commands in the docs print what the docs show."""

import re
import runpy
import shlex

import pytest

import shapeinfer
from shapeinfer.formats.onnx import table
from tests.places import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SESSIONS = [
    (typed, shown)
    for page in PAGES
    for typed, shown in re.findall(
        r"(?m)^\$ shapeinfer (.*examples/.*)\n((?:[^$`].*\n)*)", page.read_text()
    )
]


@pytest.fixture(autouse=True)
def own_folder_and_op_table(monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(table.ADAPTERS, ("example", "Fold"), {})


@pytest.mark.parametrize(("typed", "shown"), SESSIONS, ids=[typed for typed, _ in SESSIONS])
def test_a_page_shows_real_output(command, typed, shown):
    """A first line of `...` stands for the start."""
    printed, end = command(*shlex.split(typed))[1], shown.removeprefix("...\n")
    assert (printed if end == shown else printed[-len(end) :]) == end


def test_the_readmes_python_prints_its_comments(capsys):
    code = re.search(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
    (script := ROOT.cwd() / "readme.py").write_text(code)
    runpy.run_path(str(script))
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)


@pytest.mark.parametrize(
    ("script", "last_line"),
    [("accepted_sizes.py", "its height at 256: 16"), ("backwards.py", "x: float32[1, 5, 4]")],
)
def test_an_example_script(capsys, script, last_line):
    runpy.run_path(str(EXAMPLES / script))
    assert capsys.readouterr().out.splitlines()[-1] == last_line


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*txt")), ids=lambda path: path.name)
def test_an_example_model_validates(path):
    runpy.run_path(str(EXAMPLES / "custom_op.py"))
    inputs = {"extra": [2]} if path.stem == "unfinished" else None
    assert shapeinfer.validate(path, inputs=inputs).ok


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_limits_page_has_every_limit():
    page = (ROOT / "docs" / "limits.md").read_text()
    numbers = set(re.findall(r"\d+(?:,\d{3})*", page.partition("## Reports")[0]))
    values = {name: value for name, value in vars(shapeinfer.limits).items() if name.isupper()}
    assert values.pop("LARGEST_DIM") == 2**63 - 1 and "2^63 - 1" in page
    assert [name for name, value in values.items() if f"{value:,}" not in numbers] == []
