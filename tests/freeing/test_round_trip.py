"""Real models, where a corpus lies beside the checkout."""

import subprocess
import sys

import pytest

from tests.freeing.round_trip import Trip
from tests.places import CORPUS, needs_corpus

pytestmark = needs_corpus
# They list what they find in all rows together.
REFUSED = {"detection-post-dynamo", "detection-post-legacy", "mixtral-legacy", "piper-hub"}


@pytest.mark.parametrize("path", sorted(CORPUS.glob("onnx/*.onnx")), ids=lambda path: path.stem)
def test_a_batch_that_was_fixed_is_freed_again(path):
    if (trip := Trip(path)).batch is None:
        pytest.skip("it does not run at batch 3")
    for fixes_all in (False, True):
        verdict = trip.verdict(fixes_all, check=fixes_all)  # the original checks both anyway
        assert verdict == "matches" or (path.stem in REFUSED and verdict.startswith("refused"))


def test_the_score_on_fixed_exports():
    floors = ["--batch", "100", "--axes", "100", "--joint", "100", "--lost", "100"]
    scorer = [sys.executable, CORPUS.parent / "free.py", CORPUS / "static", *floors]
    done = subprocess.run(scorer, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
