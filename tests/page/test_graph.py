"""The picture: labels, folding, search, pan and zoom, by mouse and by keyboard."""

import itertools

import pytest

from benchmarks import graphs
from tests.page.models import BRANCHES, layered, parsed, recorded
from tests.places import CORPUS, EXAMPLES, needs_corpus

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys


def overlapping(page):
    places = page.each(".box, .label > g:not(.upright)", "e.getBoundingClientRect().toJSON()")
    return [
        (a, b)
        for a, b in itertools.combinations(places, 2)
        if min(a["right"], b["right"]) - max(a["left"], b["left"]) > 1
        and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1
    ]


def test_a_long_formula_stands_whole_on_its_edge(page):
    names = [f"the_length_of_part_{letter}" for letter in "abcde"]
    g = graphs.Builder()
    page.open(g.model(g("Concat", *(g.input(name[-1], [name]) for name in names), axis=0)))
    assert f"float32[{' + '.join(names)}]" in "".join(page.labels())
    assert not overlapping(page)


def test_size_arithmetic_is_hidden_until_asked_for(page):
    page.open(EXAMPLES / "heads.onnxtxt")
    before = set(page.boxes())
    page.one("#arithmetic").click()
    assert set(page.boxes()) - before == {"Shape length", "Shape front", "Concat target"}
    assert "int64[4] = [batch, seq, 2, 2]" in page.labels()


def test_modules_open_and_fold(page):
    page.open(layered())
    folded = page.boxes()
    layers = [f"layers.{layer}, 7 nodes" for layer in range(8)]
    assert folded == ["input x", "input mask", "cache*, 8 inputs", *layers, "output t55"]
    page.click("[aria-label^='layers.3,']")
    page.click("[aria-label^='attn,']")
    assert "MatMul /model/layers.3/attn/MatMul" in page.boxes()
    assert not overlapping(page)
    page.click(".tab")
    assert page.boxes() == folded


def test_modules_that_the_exporter_recorded_fold_too(page):
    inner = ("up", "up", "down", "down")
    page.open(recorded([[f"l.{n}", f"l.{n}.{name}"] for n in range(12) for name in inner]))
    assert page.boxes(".folded") == [f"l.{n}, 4 nodes" for n in range(12)]
    page.click("[aria-label^='l.3,']")
    assert {"up, 2 nodes", "down, 2 nodes"} <= set(page.boxes())


def test_a_module_that_runs_again_is_a_box_each_time(page):
    titles = [name for n in range(6) for name in ("shared", f"l.{n}")]
    page.open(recorded([[title] for title in titles for _ in range(2)]))
    assert page.boxes(".folded") == [f"{title}, 2 nodes" for title in titles]


@needs_corpus
def test_a_saved_model_opens_as_its_layers_without_its_variables(page):
    page.open(CORPUS / "saved_models" / "unet")
    assert not [label for label in page.labels() if label.startswith("optional")]
    assert sum("concat" in box for box in page.boxes()) == 3


def test_what_every_layer_reads_is_labelled_once_more_and_reaches_each(page):
    page.open(layered())
    assert page.texts(".upright text") == ["float32[batch, seq, 1]", "float32[batch, 1, 8] ×7"]  # noqa: RUF001
    assert len(page.texts(".edge .head")) == 3 * 8 + 1


def test_a_graph_without_modules_is_cut_into_parts(page):
    page.open(graphs.chain(3000))
    assert 3 <= len(page.boxes()) <= 48
    counts = [int(box.split(", ")[1].split()[0]) for box in page.boxes(".part")]
    assert sum(counts) == 3000


def test_branches_that_share_names_keep_their_own_facts(page):
    page.open(parsed(BRANCHES))
    assert "Concat join" not in page.boxes()
    for _ in range(3):
        page.click(".folded")
    assert page.boxes().count("Concat join") == 2
    assert {"float32[2 * n, 4]", "float32[3 * n, 4]"} <= set(page.labels())


def test_search_unfolds_what_it_finds(page):
    page.open(layered())
    page.press("/", "LAYERS.5 shape", Keys.ENTER)
    assert page.boxes(".chosen") == ["Shape /model/layers.5/mlp/Shape"]
    page.press("/", "no such thing")
    assert page.texts("#matches li") == ["Nothing matches"]


def test_the_mouse_pans_and_zooms(page):
    page.open(EXAMPLES / "unet.onnxtxt")
    box = page.one("[aria-label='MaxPool down1']")
    before = box.rect
    webdriver.ActionChains(page.browser, 0).drag_and_drop_by_offset(box, 40, 30).perform()
    assert box.rect["x"] - before["x"] == pytest.approx(40, abs=1)
    assert box.rect["y"] - before["y"] == pytest.approx(30, abs=1)
    assert not page.boxes(".chosen")
    page.one("#zoom-in").click()
    assert box.rect["width"] > 1.2 * before["width"]
    box.click()
    assert page.boxes(".chosen") == ["MaxPool down1"]


def test_the_keyboard_walks_opens_and_folds(page):
    page.open(layered())
    page.one("#graph").send_keys(Keys.DOWN)
    page.press(Keys.DOWN, Keys.DOWN)
    assert page.boxes("#cursor") == ["layers.1, 7 nodes"]
    page.press(Keys.ENTER, Keys.ENTER, Keys.ENTER)
    assert page.texts("#details h3") == ["/model/layers.1/attn/MatMul"]
    page.press(Keys.ESCAPE, Keys.BACKSPACE, Keys.BACKSPACE)
    assert page.boxes("#cursor") == ["layers.1, 7 nodes"]
    assert not page.one("#details").is_displayed()
    width = page.one("#cursor").rect["width"]
    page.press("-")
    assert page.one("#cursor").rect["width"] < width


def test_a_graph_without_nodes(page):
    page.open(parsed("empty (float[n] x) => (x) {}"))
    assert page.boxes() == ["input x", "output x"]


@needs_corpus
def test_a_real_encoder_opens_as_its_layers(page):
    page.open(CORPUS / "onnx" / "minilm-hub.onnx")
    assert sum(box.startswith("layer.") for box in page.boxes(".folded")) == 6
    assert len(page.boxes()) < 36
    assert not overlapping(page)
