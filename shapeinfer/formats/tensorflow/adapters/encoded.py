"""Files, encoded bytes, text and look-up tables. These have rules, and no kernels."""

from __future__ import annotations

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import BOOL, FLOAT32, INT32, INT64, STRING, UINT8
from shapeinfer.ops.containers.optionals import MakeOptional
from shapeinfer.ops.containers.variables import FindInTable
from shapeinfer.ops.elementwise import Combine, Map
from shapeinfer.ops.encoded import Decoded, DecodedEach

_TEXT_MAPS = {
    **dict.fromkeys(("EncodeBase64", "StaticRegexReplace"), STRING),
    **dict.fromkeys(("StringLower", "StringStrip", "StringUpper"), STRING),
    **{f"StringToHashBucket{variant}": INT64 for variant in ("", "Fast", "Strong")},
    "StaticRegexFullMatch": BOOL,
    "StringLength": INT32,
}

adapts_plainly({name: Map(name, dtype=dtype) for name, dtype in _TEXT_MAPS.items()}, None)
adapts_plainly({"StringJoin": Combine("StringJoin")}, None)
adapts_plainly({"ReadFile": Decoded(STRING, (), form="the name of a file")}, None)
adapts_plainly({"DecodeBase64": DecodedEach(STRING, (), form="base64")}, None)
adapts_plainly({"LookupTableSizeV2": Decoded(INT64, ())}, None)
adapts_plainly(
    dict.fromkeys(("EncodeJpeg", "EncodePng", "ShardedFilename"), Decoded(STRING, ())),
    None,
)


@adapts("StringToNumber", typed=None)
def _to_number(node: Spelling, x: str) -> str:
    return node.add(DecodedEach(node.dtype("out_type", FLOAT32), (), form="numbers"), x)


@adapts("DecodeBmp", "DecodeJpeg", "DecodePng", typed=None)
def _decode_image(node: Spelling, data: str) -> str:
    dims = None, None, node.attr("channels", 0) or None
    return node.add(Decoded(node.dtype("dtype", UINT8), dims, form="an image"), data)


@adapts("DecodeImage", typed=None)
def _decode_any_image(node: Spelling, data: str) -> str:
    if node.flag("expand_animations", True):  # a GIF then has one more axis
        return node.add(Decoded(node.dtype("dtype", UINT8), None, form="an image"), data)
    return _decode_image(node, data)


@adapts("DecodeWav", ports="audio sample_rate", typed=None)
def _decode_wav(node: Spelling, data: str) -> list[str]:
    wanted = (node.attr(f"desired_{what}", -1) for what in ("samples", "channels"))
    dims = tuple(None if size == -1 else size for size in wanted)
    return [
        node.add(Decoded(FLOAT32, dims, form="a WAV file"), data),
        node.add(Decoded(INT32, ()), data),
    ]


@adapts("DecodeRaw", typed=None)
def _decode_raw(node: Spelling, data: str) -> str:
    return node.add(
        DecodedEach(node.dtype("out_type"), (None,), form="equally long strings of whole numbers"),
        data,
    )


@adapts("HashTableV2", "MutableHashTableV2", typed=None)
def _table(node: Spelling) -> str:
    """The handle holds one value of the table."""
    return node.add(MakeOptional(), node.add(Decoded(node.dtype("value_dtype"), ())))


@adapts("LookupTableFindV2", typed=(1, "Tin"))
def _find(node: Spelling, table: str, keys: str, default: str) -> str:
    return node.add(FindInTable(node.dtype("Tout")), table, keys)


@adapts("RestoreV2", typed=None)
def _restore(node: Spelling, *inputs: str) -> list[str]:
    """The shapes come from the variables that the results are assigned to."""
    return [
        node.add(Decoded(dtype, None, form="the name of a checkpoint"), *inputs)
        for dtype in node.attr("dtypes")
    ]
