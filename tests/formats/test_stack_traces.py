import pytest

import shapeinfer
from shapeinfer.formats.files import load
from tests.oracle import model

PACKAGES = "/opt/conda/envs/torch/lib/python3.12/site-packages"
OUTER = 'File "/home/a/export.py", line 7, in forward\n    return self.bert(x)\n'
BERT = (
    f'  File "{PACKAGES}/transformers/models/bert/modeling_bert.py", line 105, in forward\n'
    "    embeddings + position_embeddings\n    ~~~~~~~~~~~^~~~~~~~~~~~~~~~~~~~~\n"
)
LINEAR = '  File "{}/torch/nn/modules/linear.py", line 125, in forward\n    return F.linear(x)\n'
IN_BERT = "modeling_bert.py:105  embeddings + position_embeddings"


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (OUTER + BERT, IN_BERT),
        (OUTER + BERT + LINEAR.format(PACKAGES), IN_BERT),
        (OUTER + BERT + LINEAR.format("/src/pytorch"), IN_BERT),
        ((BERT + LINEAR.format(PACKAGES)).replace("/", "\\").replace("\n", "\r\n"), IN_BERT),
        (BERT + 'File "<eval_with_key>.3", line 5, in forward\n    add = a + b', IN_BERT),
        (OUTER + 'File "/home/a/torch/net.py", line 3, in f\n    x + y', "net.py:3  x + y"),
        (OUTER + f'File "{PACKAGES}/torchvision/a.py", line 1, in f\n  x', "a.py:1  x"),
        ('File "<stdin>", line 2, in forward\n' + LINEAR.format(PACKAGES), "<stdin>:2"),
        (LINEAR.format(PACKAGES), ""),
        ("no traceback", ""),
        (None, ""),
    ],
)
def test_the_innermost_frame_outside_torch(trace, expected):
    proto = model("g (float[n] x) => (y) { h = Neg (x) y = Neg (h) }")
    if trace is not None:
        proto.graph.node[1].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    assert [node.origin.source_line for node in load(proto).nodes] == ["", expected]


def traced():
    """Each node comes from the line of net.py that is named after its output."""
    proto = model(
        """g (int64[n] ids, float[100, 4] table, float[8, 4] positions) => (y) {
            words = Gather (table, ids)
            y = Add (words, positions)
        }"""
    )
    for number, node in enumerate(proto.graph.node, 1):
        trace = f'File "/a/net.py", line {number}, in forward\n    {node.output[0]} = ...'
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return proto


@pytest.mark.parametrize(
    ("section", "sizes", "line"),
    [
        ("requires", {}, "net.py:2  y = ..."),
        ("risks", {}, "net.py:1  words = ..."),
        ("conflicts", {"n": 5}, "net.py:2  y = ..."),
    ],
)
def test_the_report_blames_the_line(section, sizes, line):
    result = shapeinfer.infer_shapes(traced(), sizes=sizes)
    assert [entry["source_line"] for entry in result.to_dict()[section]] == [line]
    assert str(result).partition(section.title())[2].splitlines()[2].strip() == f"at {line}"


def test_why_shows_the_line():
    assert "at net.py:1  words = ..." in shapeinfer.infer_shapes(traced()).why("words")
