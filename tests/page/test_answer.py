"""The report beside the picture, the paths that it lights up, and the page as a whole."""

import pytest

import shapeinfer
from benchmarks import graphs
from tests.page.models import parsed
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"
LOOKUP = """
lookup (int64[n] ids, float[m] other) => (y, z) <float[3] table = {1, 2, 3}> {
  [absolute] positive = Abs (ids)
  [pick] y = Gather (table, positive)
  [aside] z = Relu (other)
}
"""


def test_it_opens_on_the_answer(page):
    page.open(UNET)
    assert page.texts("#status") == ["resolved"]
    assert "float32[batch, 1, height, width]" in page.section("Inputs")
    assert "mask" in page.section("Outputs")
    assert page.texts(".requires .head") == ["height % 16 == 0", "width % 16 == 0"]


def test_a_conflict_shows_its_path_and_its_nearest_sizes(page):
    page.open(UNET, sizes={"height": 250})
    assert page.texts("#status") == ["conflict"]
    assert page.texts("#answer .nearest .chip") == ["height = 240", "height = 256"]
    page.one("#details .close").click()
    assert not page.boxes(".lit")
    page.one(".conflicts").click()
    pools = [f"MaxPool down{level}" for level in range(1, 5)]
    assert page.boxes(".lit") == ["input image", *pools, "Resize up4", "Concat join4"]
    assert page.boxes(".failing") == ["Concat join4"]
    assert "float32[batch, 1, 31, width // 8]" in page.labels(".lit")


def test_a_click_on_a_tensor_shows_its_derivation(page):
    page.open(UNET)
    labels = page.browser.find_elements("css selector", ".label text")
    next(label for label in labels if "// 4" in label.text and label.is_displayed()).click()
    assert page.texts("#details h3") == ["quarter"]
    assert "by down2 (MaxPool) as half.shape[2] // 2" in page.section("Derivation")
    assert page.boxes(".lit") == ["input image", "MaxPool down1", "MaxPool down2"]


def test_a_requirement_reveals_the_arithmetic_on_its_path(page):
    page.open(EXAMPLES / "heads.onnxtxt")
    page.one(".requires").click()
    assert page.boxes(".lit") == ["input x", "Shape length", "Slice positions", "Add add"]


def test_a_risk_lights_the_way_of_its_values(page):
    page.open(parsed(LOOKUP))
    page.one(".risks").click()
    assert page.boxes(".lit") == ["input ids", "Abs absolute", "Gather pick"]


def test_an_unresolved_cause_lights_what_it_leaves_open(page):
    page.open(
        parsed("""g (float[n] x) => (z) {
          [fine] w = Relu (x)  [odd] y = nowhere.Odd (w)  [after] z = Relu (y) }""")
    )
    page.one(".card.unresolved").click()
    assert [box.split()[-1] for box in page.boxes(".lit")] == ["odd", "after"]


def test_names_from_the_model_stay_text(page):
    name = '</script><b id="bold">$data & "q" <!-- __proto__ 名'
    g = graphs.Builder()
    model = g.model(g("Relu", g.input(name, ["constructor", "<i>n</i>"])))
    model.graph.name = model.graph.node[0].name = name
    page.open(model)
    assert page.texts("#title") == [name]
    assert page.boxes()[:2] == [f"input {name}", f"Relu {name}"]
    page.click(".box.node")
    page.type(constructor=7)
    assert page.texts("#details h3") == [name]
    assert page.texts("b, i") == []
    assert page.labels()[0].startswith("float32[7, ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_theme_until_told_otherwise(page, scheme):
    def is_dark():
        colour = page.one("body").value_of_css_property("background-color")
        return int(colour.partition("(")[2].partition(",")[0]) < 128

    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    page.open(UNET)
    assert is_dark() == (scheme == "dark")
    page.one("#theme").click()
    assert is_dark() == (scheme == "light")


def test_a_notebook_shows_the_same_page(page):
    page.load(f"<!doctype html>{shapeinfer.infer_shapes(UNET)._repr_html_()}")
    page.browser.switch_to.frame(0)
    page.type(height=64)
    assert "float32[batch, 1, 4, width // 16]" in page.labels()
