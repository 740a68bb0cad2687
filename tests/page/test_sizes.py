"""Typed sizes: the numbers, the verdicts and the plot."""

import math
import random
from importlib import resources

import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.report.page.formulas import Formulas
from tests.page.models import parsed
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"


def test_typed_sizes_make_numbers_and_break_requirements(page):
    page.open(UNET)
    page.type(batch=2, height=250, width=64)
    assert "float32[2, 1, 15, 4]" in page.labels()
    assert page.texts(".label .formula") == []
    assert page.texts(".requires.broken .head") == ["height % 16 == 0"]
    assert page.texts(".requires.met .head") == ["width % 16 == 0"]
    red, green, _ = page.each(".broken .head", "getComputedStyle(e).color.match(/\\d+/g)")[0]
    assert int(red) > 1.5 * int(green)
    assert page.one("#warning").is_displayed()
    assert page.texts(".advice .chip") == ["240", "256"]
    page.one(".advice .chip").click()
    assert not page.texts(".broken")
    page.one("#clear").click()
    assert "float32[batch, 1, height // 16, width // 16]" in page.labels()


def test_a_second_of_speech_makes_49_frames_however_it_is_typed(page):
    page.open(EXAMPLES / "speech_encoder.onnxtxt")
    for typed in ("16000", " 16,000 ", "\uff11\uff16000"):
        page.type(samples=typed)
        assert "float32[batch, 49, 1]" in page.section("Outputs")
    for typed in ("-400", "1.5", "1,5", "2*8000"):
        page.type(samples=typed)
        assert "Type a whole number." in page.section("Try sizes")
        assert "samples" in page.section("Outputs")


def test_a_size_that_another_decides_follows_it(page):
    page.open(parsed("g (float[a, 2] x, float[b, 3] y) => (z) { z = Concat <axis = 1> (x, y) }"))
    page.type(a=5)
    assert page.labels() == ["float32[5, 2]", "float32[5, 3]", "float32[5, 5]"]
    page.type(b=6)
    assert len(page.texts(".requires.broken")) == 1


def test_fill_in_finds_sizes_that_work(page):
    page.open(UNET, assume=["width <= 100"])
    page.type(height=48)
    page.one("#fill-in").click()
    batch, height, width = map(int, page.each(".field input", "e.value"))
    assert (batch, height, width % 16) == (1, 48, 0)
    assert 0 < width <= 100


def test_a_size_that_data_decides_has_a_field_and_a_bound(page):
    page.open(parsed("g (float[n] x) => (y) { y = NonZero (x) }"))
    page.type(n=9, n0=4)
    assert "int64[1, 4]" in page.labels()
    page.type(n0=10)
    assert "It is at most 9." in page.section("Try sizes")


def test_the_plot_has_compute_and_memory_at_the_typed_sizes(page):
    g = graphs.Builder()
    page.open(g.model(g("MatMul", g.input("x", ["batch", "seq", 8]), g.weight(8, 16))))
    page.type(batch=3, seq=100)
    exact = page.each("figcaption code", "e.title")
    assert exact == [f"{3 * 100 * 8 * 16:,}", f"{3 * 100 * (8 + 16) * 4:,}"]
    heights = page.each("#macs polyline", "[...e.points].map(({y}) => y)")[0]
    assert len(heights) > 20
    assert heights == sorted(set(heights), reverse=True)
    page.one("#axis").send_keys("batch")
    assert page.texts("#macs figcaption code") == ["38.4 k at 3"]


def test_sizes_that_must_agree_move_together_in_the_plot(page):
    text = """g (float[2, a] x, float[2, b] mask) => (y) {
        y = PRelu(x, mask)
    }"""
    page.open(parsed(text))
    assert "with b = a" in page.section("Cost")
    assert page.each("#peak figcaption code", "e.title") == [f"{3 * 2 * 256 * 4:,}"]


def test_a_size_that_data_decides_without_a_bound_is_plotted_as_typed(page):
    page.open(parsed("g (int64[1] count) => (y) { y = ConstantOfShape (count) }"))
    page.one(".field input").send_keys("1000")
    assert page.each("#peak figcaption code", "e.title") == [f"{8 + 1000 * 4:,}"]


def random_size(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", str(rng.randint(0, 9)), str(2**70 + 1)])
    x, y = (random_size(rng, rng.randrange(depth)) for _ in "xy")
    test = random_test(rng, depth - 1)
    forms = [f"({x} {operator} {y})" for operator in ("+", "-", "*", "//", "%")]
    forms += [f"(-{x})", f"min({x}, {y})", f"max({x}, {y}, 3)", f"({x} if {test} else {y})"]
    return rng.choice([*forms, f"isqrt({x} * {x})", f"ilog2({x})", f"(2 ** ({x} % 90))"])


def random_test(rng, depth):
    relation = rng.choice(["==", "!=", "<", "<=", ">", ">="])
    simple = f"{random_size(rng, depth)} {relation} {random_size(rng, 0)}"
    return (
        f"({simple} {rng.choice(['and', 'or', 'and not'])} {random_test(rng, 0)})"
        if depth
        else simple
    )


@pytest.mark.parametrize("sizes", [(7, 0, 3), (2**53 + 1, 250, 10**30)])
def test_formulas_come_out_as_in_python(page, sizes):
    rng, named = random.Random(0), dict(zip("abc", sizes))
    functions = {"isqrt": math.isqrt, "ilog2": lambda n: n.bit_length() - 1 if n > 0 else 1 // 0}
    formulas, expected = Formulas(shapeinfer.infer_shapes(UNET).solution), {}
    for text in (rng.choice([random_size, random_test])(rng, 3) for _ in range(400)):
        try:
            value = int(eval(text, functions | named))
        except ZeroDivisionError:
            continue
        expected[formulas.row(text)] = str(value)
    source = (resources.files("shapeinfer.report.page") / "assets" / "formulas.js").read_text()
    script = f"""{source.replace("export ", "")}
        const [rows, sizes, wanted] = arguments;
        const exact = new Map(sizes.map(([name, size]) => [name, BigInt(size)]));
        const values = new Formulas(rows).evaluate(exact);
        return wanted.map((row) => `${{values.get(row)}}`);"""
    typed = [[name, str(size)] for name, size in named.items()]
    found = page.browser.execute_script(script, formulas.table.rows, typed, list(expected))
    assert len(expected) > 200
    assert found == list(expected.values())
