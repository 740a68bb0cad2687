"""`shapeinfer cost`: the screen, the JSON and `--memory`."""

import json
import math

import onnx
import pytest

from benchmarks import graphs
from shapeinfer.cli.cost import parse_memory
from tests.oracle import model
from tests.page.models import recorded
from tests.places import EXAMPLES

ATTENTION, UNET = EXAMPLES / "attention.onnxtxt", EXAMPLES / "unet.onnxtxt"


@pytest.fixture
def saved(tmp_path):
    def save(proto):
        onnx.save(model(proto) if isinstance(proto, str) else proto, path := tmp_path / "m.onnx")
        return path

    return save


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("512MB", 512 * 10**6),
        ("1.5 GiB", 3 * 2**29),
        ("2g", 2 * 2**30),
        (" 8Gi ", 8 * 2**30),
        (".5\N{NO-BREAK SPACE}kb", 500),
        ("4096", 4096),
        ("1_000 bytes", 1000),
        ("1e9", 10**9),
    ],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize("text", ["", "much", "1,5GB", "-1g", "2 gigs", "1iB", "1e999", "nan"])
def test_no_size(command, text):
    status, _, error = command("cost", ATTENTION, f"--memory={text}")
    assert (status, "512MB" in error) == (2, True)


def taken_by_attention(batch, seq):
    """At the Softmax: `x`, the scores and their shares. The weights are 24 floats."""
    return 4 * batch * seq * (2 + 2 * seq) + 96


def test_the_largest_size_fits_and_the_next_does_not(command):
    status, out, _ = command("cost", ATTENTION, "--set", "batch=3", "--memory", "1MiB", "--json")
    (seq,) = json.loads(out)["largest"].values()
    assert status == 0
    assert taken_by_attention(3, seq) <= 2**20 < taken_by_attention(3, seq + 1)


@pytest.mark.parametrize(("condition", "largest"), [("seq <= 100", 100), ("seq % 64 == 1", 321)])
def test_the_largest_size_meets_the_assumptions(command, condition, largest):
    options = "--set", "batch=1", "--assume", condition, "--memory", "1MiB", "--json"
    assert json.loads(command("cost", ATTENTION, *options)[1])["largest"] == {"seq": largest}


def test_the_largest_size_meets_the_requirements(command):
    options = "--set", "batch=1", "--set", "height=16", "--memory", "100kB", "--json"
    report = json.loads(command("cost", UNET, *options)[1])
    width = report["largest"]["width"]
    fits = [eval(report["peak_bytes"], {"width": w}) <= 10**5 for w in (width, width + 16)]
    assert (width % 16, fits) == (0, [True, False])


def test_two_open_sizes_give_a_table(command):
    table = json.loads(command("cost", ATTENTION, "--memory", "1MiB", "--json")[1])["table"]
    assert 3 < len(table) <= 12
    assert table[0]["batch"] == 1
    for batch, seq in (row.values() for row in table if row["seq"] > 4):
        assert taken_by_attention(batch, seq) <= 2**20 < taken_by_attention(batch, seq + 1)


@pytest.mark.parametrize("fixed", [[], ["--set=batch=1"], ["--set=batch=1", "--set=seq=1"]])
@pytest.mark.parametrize(("memory", "status"), [("50", 1), ("100", 1), ("1k", 0)])
def test_the_status_says_whether_anything_fits(command, fixed, memory, status):
    assert command("cost", ATTENTION, *fixed, "--memory", memory)[0] == status


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g (float[a, b, c] x) => (y) { y = Relu(x) }", "--set"),
        ("g (string[a] x) => (y) { y = Identity(x) }", "not known"),
        ("g (int64[1] x) => (y) { y = ConstantOfShape(x) }", "no bound"),
    ],
)
def test_memory_says_why_it_cannot_tell(command, saved, text, cause):
    status, _, error = command("cost", saved(text), "--memory", "1g")
    assert (status, cause in error) == (2, True)


def test_a_conflict_is_shown(command):
    status, out, _ = command("cost", UNET, "--set", "height=17")
    assert (status, "17" in out) == (1, True)


def test_repeated_modules_make_one_row(command, saved):
    g = graphs.Builder()
    x = g.input("x", ["n", 4])
    for name in ("/layers.0/dense/", "/layers.1/dense/", "/layers.2/dense/", "/head\x1b/"):
        x = g("MatMul", x, g.weight(4, 4))
        g.graph.node[-1].name = f"{name}MatMul"
    out = command("cost", saved(g.model(x)))[1]
    rows = [line.split() for line in out.splitlines() if "%" in line]
    assert [(row[0], *row[3:-1]) for row in rows] == [
        ("75.0%", "layers.*/dense", "(x3)"),
        ("25.0%", "head\\x1b"),
    ]


def test_rows_of_one_pattern_are_told_apart(command, saved):
    g = graphs.Builder()
    x = g.input("x", ["n", 4])
    for number, sizes in enumerate([(4, 4), (4, 4), (4, 4), (4, 8), (8, 4), (4, 4)]):
        x = g("MatMul", x, g.weight(*sizes))
        g.graph.node[-1].name = f"/layers.{number}/MatMul"
    out = command("cost", saved(g.model(x)))[1]
    names = [line.split()[3] for line in out.splitlines() if "%" in line]
    assert names == ["layers.{0-2,5}", "layers.{3,4}"]


def test_modules_that_the_exporter_recorded_make_the_rows(command, saved):
    proto = recorded([["enc", f"enc.layers.{n}", f"enc.layers.{n}.up"] for n in range(3)] + [[]])
    out = command("cost", saved(proto))[1]
    names = [line.split()[3] for line in out.splitlines() if "%" in line]
    assert names == ["enc/layers.*/up", "node_linear_3"]


def test_an_axis_behind_the_batch_is_no_batch(command, saved):
    text = """g (float[b, n, 4] x, float[n, 4] anchors, float[4, 4] w) => (y) {
        moved = Add(x, anchors)
        y = MatMul(moved, w)
    }"""
    assert "Costliest layers at b = 1, n = 256" in command("cost", saved(text))[1]


def test_no_line_is_long(command, saved):
    g = graphs.Builder()
    x = g.input("x", ["batch", 1, "the_height_of_the_image", "the_width_of_the_image"])
    for level in range(7):
        x = g("Conv", x, g.weight(level + 2, level + 1, 3, 3), strides=[2, 2], pads=[1] * 4)
        g.graph.node[-1].name = "long" * 100 + str(level)
    out = command("cost", saved(g.model(x)), "--all")[1]
    assert "s0 = " in out
    assert max(map(len, out.splitlines())) <= 120


def test_the_largest_size_is_a_square_where_the_model_takes_its_root(command, saved):
    text = """g (float[tokens] x) => (y) {
        n = Shape(x)
        real = Cast<to = 1>(n)
        root = Sqrt(real)
        side = Cast<to = 7>(root)
        grid = Concat<axis = 0>(side, side)
        y = Reshape(x, grid)
    }"""
    report = json.loads(command("cost", saved(text), "--memory", "1MB", "--json")[1])
    assert report["largest"] == {"tokens": math.isqrt((10**6 - 16) // 8) ** 2}
