"""Where the tests find models, and what they need."""

from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
CORPUS = ROOT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")


def needs(package, least):
    """For a test that compares with what only a later release of that package does."""
    installed, wanted = (tuple(map(int, v.split(".")[:2])) for v in (version(package), least))
    return pytest.mark.skipif(installed < wanted, reason=f"it needs {package} {least}")
