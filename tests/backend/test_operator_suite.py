"""The kernels on the onnx package's operator tests, against the list in the docs."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.backend.operator_cases import all_cases, failure

PAGE = Path(__file__).parents[2] / "docs" / "figures.md"


@pytest.fixture(scope="module")
def failures():
    return {case.name: failure(case) for case in all_cases()}


def listed():
    """Each pattern in the page's table, with the number of tests that it stands for."""
    rows = re.findall(r"^\| `(test_\S+)` \| (\d+) \|", PAGE.read_text(), re.MULTILINE)
    return {pattern: int(count) for pattern, count in rows}


def test_at_least_98_percent_pass(failures):
    assert len(failures) > 2000
    assert sum(why is None for why in failures.values()) >= 0.98 * len(failures)


def test_every_failure_is_listed(failures):
    patterns = listed()
    unlisted = {
        name: why
        for name, why in failures.items()
        if why and not any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    assert not unlisted


def test_all_that_is_listed_fails(failures):
    failed = [name for name, why in failures.items() if why]
    counts = {pattern: sum(fnmatchcase(name, pattern) for name in failed) for pattern in listed()}
    assert counts == listed()
