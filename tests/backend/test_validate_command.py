import json
import sys

import numpy as np
import onnx
import pytest

from shapeinfer.cli import main
from tests.oracle import model

PAIRS = "g (float[n] x) => (y) <int64[2] shape = {-1, 2}> { y = Reshape(x, shape) }"


@pytest.fixture
def command(tmp_path, capsys):
    def call(proto, *options):
        onnx.save(proto, tmp_path / "m.onnx")
        status = main(["validate", str(tmp_path / "m.onnx"), *map(str, options)])
        return status, *capsys.readouterr()

    return call


def test_text_lists_each_run(command):
    status, out, err = command(model(PAIRS))
    assert (status, err) == (0, "")
    assert out.splitlines()[0] == "run 1 at n=2: 2 of 2 tensors checked, ok"
    assert out.splitlines()[-1].startswith("passed")


def test_json_is_all_that_is_printed(command):
    status, out, _ = command(model(PAIRS), "--json", "--set", "n=6", "--backend", "onnxruntime")
    report = json.loads(out)
    assert (status, report["format"]) == (0, 1)
    assert report["runs"] == [{"sizes": {"n": 6}, "checked": 2, "mismatches": []}]


def test_a_failure_names_the_node_in_plain_text(command):
    proto = model("g (float[n] x) => (y) { y = acme.Frob(x) }", acme=1)
    proto.graph.node[0].name = "red\x1b[31m"
    status, out, _ = command(proto)
    assert status == 1
    assert "refused: node red" in out and "\x1b" not in out


def test_a_conflict_fails(command):
    status, out, _ = command(model(PAIRS), "--set", "n=5")
    assert status == 1 and "Reshape" in out


def test_feeds_come_from_a_file(command, tmp_path):
    np.savez(tmp_path / "feeds.npz", x=np.ones(10, np.float32))
    status, out, _ = command(model(PAIRS), "--feed", tmp_path / "feeds.npz", "--json")
    assert status == 0
    assert [run["sizes"] for run in json.loads(out)["runs"]] == [{"n": 10}]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: None,
        lambda path: path.write_text("no archive"),
        lambda path: np.savez(path, x=np.array([{}])),  # a pickle
        lambda path: np.savez(path, x=np.ones(10)),
    ],
)
def test_a_bad_feed_file_is_one_line(command, tmp_path, write):
    write(tmp_path / "feeds.npz")
    status, out, err = command(model(PAIRS), "--feed", tmp_path / "feeds.npz")
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_a_terminal_gets_a_progress_bar(command, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    status, out, err = command(model(PAIRS))
    assert status == 0
    assert "running" in err and "running" not in out
