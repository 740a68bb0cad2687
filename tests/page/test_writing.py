"""`shapeinfer view`, and the file that it writes. These need no browser."""

import re
import shutil

import pytest

import shapeinfer
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"


def test_the_page_is_one_file_and_the_same_each_time(command, tmp_path):
    out = tmp_path / "page.html"
    assert command("view", UNET, "-o", out)[0] == 0
    first = out.read_text("utf-8")
    assert command("view", UNET, "-o", out)[0] == 0
    assert out.read_text("utf-8") == first
    assert list(tmp_path.iterdir()) == [out]
    assert not re.search(r"\b(src|href)=|^import |\beval\(|new Function|innerHTML", first, re.M)


def test_the_page_of_a_result_bears_the_notice_of_its_layout_library():
    page = shapeinfer.infer_shapes(UNET).to_html()
    assert page.startswith("<!doctype html>")
    assert "Copyright (c) Lutz Roeder" in page and "Permission is hereby granted" in page


def test_a_model_with_a_conflict_gets_its_page_and_status_1(command, tmp_path):
    status, told, _ = command("view", UNET, "--set", "height=250", "-o", tmp_path / "page.html")
    assert (status, "join4 (Concat) cannot run" in told) == (1, True)
    assert "height = 240" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("out", ["model.onnxtxt", "link.html", "weights.bin"])
def test_neither_the_model_nor_its_weights_are_replaced(command, tmp_path, out):
    model = shutil.copy(UNET, tmp_path / "model.onnxtxt")
    (tmp_path / "link.html").symlink_to(model)
    (tmp_path / "weights.bin").write_bytes(b"\1\2\3")
    before = (tmp_path / out).read_bytes()
    status, _, error = command("view", model, "-o", tmp_path / out)
    assert (status, "cannot write" in error) == (2, True)
    assert (tmp_path / out).read_bytes() == before


def test_a_bad_model_leaves_the_old_page(command, tmp_path):
    (out := tmp_path / "page.html").write_text("old")
    assert command("view", tmp_path / "absent.onnx", "-o", out)[0] == 2
    assert out.read_text() == "old"
