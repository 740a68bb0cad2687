"""Whatever is done to a model or a formula, only `ShapeInferError` escapes."""

import json
import os
import random
from contextlib import suppress

import onnx
import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer import ShapeInferError
from tests.fuzz.cases import generate
from tests.places import EXAMPLES

ROUNDS = int(os.environ.get("SHAPEINFER_ROUNDS", "150"))
NUMBERS = [0, 1, -1, 2, 3, -7, 65, 10**6, 2**31, 2**63 - 1, -(2**63)]
OPS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})


def use(source, **options):
    """Everything that a result offers. False where the model is refused."""
    try:
        result = shapeinfer.infer_shapes(source, **options)
    except ShapeInferError:
        return False
    assert json.loads(json.dumps(result.to_dict())) and str(result)
    for name in list(result.tensors)[-2:]:
        assert result.why(name)
    for step in (result.to_onnx, result.lower, result.specialize):
        with suppress(ShapeInferError):
            step()
    return True


def messages(proto):
    yield proto
    for field, value in proto.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from messages(part)


def mutate(proto, dice):
    message = dice.choice(list(messages(proto)))
    fields = [field for field, _ in message.ListFields()] or message.DESCRIPTOR.fields
    field = dice.choice(fields if dice.random() < 0.9 else message.DESCRIPTOR.fields)
    names = ["", "?", "a + 1", *(name for node in proto.graph.node for name in node.output)]
    old, new = getattr(message, field.name), dice.choice(NUMBERS)
    if field.type == field.TYPE_BYTES:
        new = new.to_bytes(8, "little", signed=True) + (b"" if field.is_repeated else old[8:])
    elif field.type == field.TYPE_STRING:
        new = dice.choice(OPS if field.name == "op_type" else names)
    elif field.type == field.TYPE_FLOAT:
        new = dice.choice([0.0, -1.0, 1e30, float("nan"), float("inf")])
    with suppress(TypeError, ValueError):  # what protobuf itself cannot hold
        if dice.random() < 0.15 or (field.message_type and not field.is_repeated):
            message.ClearField(field.name)
        elif not field.is_repeated:
            setattr(message, field.name, new)
        elif old and dice.random() < 0.3:
            del old[dice.randrange(len(old))]
        elif old and (field.message_type or dice.random() < 0.2):
            old.append(dice.choice(old))
        elif old:
            old[dice.randrange(len(old))] = new


def valid_model(seed):
    return [graphs.decoder(1), graphs.unet(1)][seed % 2] if seed % 5 == 0 else generate(seed).model


def test_mutated_models():
    read = 0
    for seed in range(ROUNDS):
        dice, proto = random.Random(seed), valid_model(seed)
        for _ in range(dice.randint(1, 3)):
            mutate(proto, dice)
        read += use(proto)
    assert 0 < read < ROUNDS


def scrambled(text, dice, alphabet):
    for _ in range(dice.randint(1, 3)):
        start = dice.randrange(len(text))
        text = text[:start] + dice.choice(alphabet) + text[start + dice.randint(0, 2) :]
    return text


HEADS = (EXAMPLES / "heads.onnxtxt").read_text()
FILES = {
    "model.onnx": onnx.parser.parse_model(HEADS).SerializeToString(),
    "model.onnxtxt": HEADS.encode(),
    "graph.pbtxt": (EXAMPLES / "keyword_spotter.pbtxt").read_bytes(),
}


@pytest.mark.parametrize(("name", "data"), FILES.items(), ids=FILES)
def test_mutated_files(tmp_path, name, data):
    alphabet = [b"", b"9" * 30, *(bytes([n]) for n in (*b'0-1{}[]<>",. ', 0, 1, 7, 128, 255))]
    read = 0
    for seed in range(ROUNDS):
        (tmp_path / name).write_bytes(scrambled(data, random.Random(seed), alphabet))
        read += use(tmp_path / name)
    assert 0 < read < ROUNDS


def test_mutated_formulas():
    proto, read = graphs.convolutions(2), 0
    alphabet = [
        "",
        "0",
        "9" * 30,
        "samples",
        "//",
        "**",
        " if ",
        " not ",
        "é",
        "\0",
        *"()[],%*-=<. ",
    ]
    for seed in range(ROUNDS):
        dice = random.Random(seed)
        condition = scrambled("min(samples, 99) % 4 == 0 or batch * samples > 7", dice, alphabet)
        read += use(proto, assume=[condition])
        read += use(proto, inputs={"audio": scrambled("[n, 1, 16 * n + 3]", dice, alphabet)})
    assert 0 < read < 2 * ROUNDS
