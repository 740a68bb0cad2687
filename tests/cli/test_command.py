import json
import os
import pty
import subprocess
import sys

import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.formats.onnx import table
from tests.oracle import model
from tests.places import EXAMPLES

UNET = EXAMPLES / "unet.onnxtxt"
COMMAND = [sys.executable, "-m", "shapeinfer"]


def test_json_is_the_report_and_nothing_else(command, tmp_path):
    status, out, _ = command(UNET, "--json", "-o", tmp_path / "out.onnx")
    assert (status, json.loads(out)) == (0, shapeinfer.infer_shapes(UNET).to_dict())
    assert onnx.load(tmp_path / "out.onnx").graph.value_info


def test_a_result_holds_the_names_that_the_command_lists(command):
    result = shapeinfer.infer_shapes(UNET)
    assert list(result) == list(json.loads(command(UNET, "--json")[1])["tensors"])
    assert "sixteenth" in result and "seventeenth" not in result


def test_all_lists_every_tensor(command):
    assert "sixteenth" not in command(UNET)[1]
    assert "sixteenth  float32[batch, 1, height // 16, width // 16]" in command(UNET, "--all")[1]


def test_a_conflict_exits_1_and_writes_nothing(command, tmp_path):
    status, out, _ = command(UNET, "--set", "height=250", "-o", tmp_path / "out.onnx")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "is not written" in out


@pytest.mark.parametrize(
    "text",
    ["g (float[n] x) => (y) { y = Squeeze (x) }", "g (float[2] x) => (float[3] y) { y = Neg (x) }"],
)
def test_strict_fails_on_what_is_unresolved_or_stale(command, tmp_path, text):
    onnx.save(model(text), path := tmp_path / "model.onnx")
    assert (command(path)[0], command(path, "--strict")[0]) == (0, 1)


@pytest.mark.parametrize(
    ("typed", "dims"),
    [
        ("2,1,32,48", [2, 1, 32, 48]),
        ("2x1x32x48", [2, 1, 32, 48]),
        (" (2, 1, 32, 48) ", [2, 1, 32, 48]),
        ("2 1 h w", [2, 1, "h", "w"]),
        ("{2, 1, 32, 48}", [2, 1, 32, 48]),
        ("Nx1x32x48", ["N", 1, 32, 48]),
        ("[max_batch, 1, ?, -1]", ["max_batch", 1, "image_dim2", "image_dim3"]),
        ("b,1,16*h,16*h", ["b", 1, "16 * h", "16 * h"]),
    ],
)
def test_dims_as_people_type_them(command, typed, dims):
    report = json.loads(command(UNET, "--input", f"image={typed}", "--json")[1])
    assert report["tensors"]["image"]["shape"] == dims


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input", "imag=1,1,16,16"], "no input named 'imag'; did you mean 'image'?"),
        (["--set", "hight=16"], "no symbol named 'hight'; did you mean 'height'?"),
        (["--allow-empty", "bach"], "did you mean 'batch'?"),
        (["--assume", "hight > 3"], "did you mean 'height'?"),
        (["--assume", "height"], "is no condition"),
        (["--set", "height"], "does not have the form --set SYMBOL=INT"),
        (["--set", "height=1.5"], "does not have the form --set SYMBOL=INT"),
        (["--set", "height=-1"], "must be a whole number from 0"),
        (["--set", "height=16", "--set", "height=32"], "two different values"),
        (["--input", "image=1,,3"], "a dim is missing"),
        (["--input", "image=1*1*16*16"], "is no whole number"),
        (["--input", "image=1,1,16x16"], "is no whole number"),
        (["--input", "image=1x1xhxw"], "'hxw' in '1x1xhxw' may be one dim or two"),
        (["--plugin", "absent.py"], "plugin absent.py: FileNotFoundError"),
        (["--jsn"], "unrecognized arguments"),
    ],
)
def test_bad_usage_is_one_line(command, arguments, message):
    status, out, err = command(UNET, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("arguments", [["--all"], ["--set", "n=2"], ["--json"], ["why"], ["lower"]])
def test_names_print_as_plain_text(command, tmp_path, arguments):
    proto = model("g (float[n] x, float[3] w) => (y) { y = MatMul (x, w) }")
    name = "[bold red]출력\x1b[2J\n"
    proto.graph.node[0].name = proto.graph.node[0].output[0] = proto.graph.output[0].name = name
    onnx.save(proto, path := tmp_path / "model.onnx")
    if arguments[0].startswith("-"):
        out = command(path, *arguments)[1]
    else:
        out = command(*arguments, path, *[name] * (arguments == ["why"]))[1]
    assert "\x1b" not in out
    assert "[bold red]출력\\x1b[2J\\n" in out or name in json.loads(out)["tensors"]


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (["specialise", UNET, "-o", "out.onnx"], "specialize"),
        (["veiw", UNET], "view"),
        ([UNET, "cost", "--memory", "1g"], "cost"),
    ],
)
def test_a_mistyped_or_late_command_is_no_missing_model(command, arguments, meant):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert f"did you mean `shapeinfer {meant} MODEL`?" in err


def test_a_model_may_have_nearly_the_name_of_a_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "costs").write_bytes(UNET.read_bytes())
    assert command("costs") == command(UNET)


@pytest.mark.parametrize(
    "words", [[], ["specialize"], ["view"], ["dynamic", "--input", "image=batch,1,8,8"]]
)
def test_a_folder_that_is_absent_does_not_become_a_file(command, tmp_path, words):
    status, _, err = command(*words, EXAMPLES / "fixed_batch.onnxtxt", "-o", f"{tmp_path}/new/")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "lacks a file's name" in err


def test_a_plugin_declares_an_op(command, monkeypatch):
    path = EXAMPLES / "custom_op.onnxtxt"
    assert "no rule for the op example.Fold" in command(path)[1]
    monkeypatch.setitem(table.ADAPTERS, ("example", "Fold"), {})  # so that it is taken out again
    plugin = ["--plugin", EXAMPLES / "custom_op.py"]
    out = command(path, *plugin)[1]
    assert "energy  float32[batch, samples // 160]" in out
    assert "samples % 160 == 0  (fold)" in out
    assert command("validate", path, *plugin)[0] == 0


def test_a_broken_plugin_names_its_line(command, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text("import shapeinfer\nshapeinfer.nothing\n")
    status, _, err = command(UNET, "--plugin", plugin)
    assert status == 2
    assert "plugin.py, line 2: AttributeError" in err


def test_ctrl_c_ends_quietly(command, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text("raise KeyboardInterrupt")
    assert command(UNET, "--plugin", plugin) == (130, "", "")


def test_a_closed_pipe_ends_quietly(tmp_path):
    onnx.save(graphs.wide(6_000), path := tmp_path / "model.onnx")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, path, "--all"], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_colour_shows_only_on_a_terminal(command):
    assert "\x1b" not in command(UNET)[1]
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([*COMMAND, UNET], stdout=theirs, env=environment, check=True)
    assert b"\x1b[1;36mRequires" in os.read(ours, 10_000)
    os.close(ours), os.close(theirs)
