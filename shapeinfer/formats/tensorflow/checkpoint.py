"""The values of a SavedModel's variables."""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow.functions import body_of
from shapeinfer.formats.tensorflow.messages import BundleEntry, BundleHeader
from shapeinfer.formats.tensorflow.nodes import Index, node_of, owner, port
from shapeinfer.graph import Array, DType

_FOOTER_BYTES = 48
_MOST_EXPANSION = 32  # no snappy block holds more
_UNREADABLE = DecodeError, ImportError, LookupError, ModelError, OSError, OverflowError, ValueError


class Checkpoint:
    """Nothing is read until a value is asked for."""

    def __init__(self, folder: Path, graph_def: Any) -> None:
        self._stem = folder / "variables" / "variables"
        self._graph_def = graph_def

    def read(self, node: str, dtype: DType, shape: tuple[int, ...]) -> Array | None:
        """None where the files are absent, or do not hold the variable in one piece."""
        count = math.prod(shape)
        try:
            entry = BundleEntry.FromString(self._entries[self._keys[node]])
            shards = BundleHeader.FromString(self._entries[b""]).shards
            if dtype.hasobject or entry.size != count * dtype.itemsize:
                return None
            path = self._stem.with_suffix(f".data-{entry.shard:05}-of-{shards:05}")
            if entry.offset + entry.size > path.stat().st_size:
                return None
            return np.fromfile(path, dtype, count, offset=entry.offset).reshape(shape)
        except _UNREADABLE:
            return None

    @functools.cached_property
    def _entries(self) -> dict[bytes, bytes]:
        """The index is a sorted table, whose last block lists the others."""
        data = self._stem.with_suffix(".index").read_bytes()
        footer = io.BytesIO(data[-_FOOTER_BYTES:])
        _varint(footer), _varint(footer)  # the place of a block that checkpoints leave empty
        places = [place for _, place in _block(data, footer)]
        return {key: value for place in places for key, value in _block(data, io.BytesIO(place))}

    @functools.cached_property
    def _keys(self) -> dict[str, bytes]:
        """Each variable's key, as the graph's own nodes for restoring pair them."""
        index = Index(map(node_of, self._graph_def.node))
        library = {f.signature.name: f for f in self._graph_def.library.function}
        keys = dict(_restored(index))
        for node in index.nodes:
            function = library.get(node.attrs["f"].func.name) if "f" in node.attrs else None
            if function and any(inner.op == "RestoreV2" for inner in function.node_def):
                body = body_of(function, {}, library)
                arguments = dict(zip(body.parameters, node.inputs))
                keys |= {arguments.get(n, ""): key for n, key in _restored(Index(body.nodes))}
        return {owner(name): key for name, key in keys.items()}


def _restored(index: Index) -> Iterator[tuple[str, bytes]]:
    for node in index.nodes:
        if node.op in ("Assign", "AssignVariableOp"):
            reader = index.producer(source := index.origin(node.inputs[1]))
            if reader and reader.op == "RestoreV2":
                listed = index.producer(reader.inputs[1])
                if listed and "value" in listed.attrs:
                    yield node.inputs[0], listed.attrs["value"].tensor.string_val[port(source)]


def _block(data: bytes, place: io.BytesIO) -> Iterator[tuple[bytes, bytes]]:
    """Each key shares a prefix with the one before. Offsets for seeking end the block."""
    start, size = _varint(place), _varint(place)
    block = data[start : start + size]
    if data[start + size]:  # the one compression that the format has
        block = _decompressed(block)
    length = max(len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1), 0)
    stream, key = io.BytesIO(block[:length]), b""
    while stream.tell() < length:
        shared, own, value_size = _varint(stream), _varint(stream), _varint(stream)
        key = key[:shared] + stream.read(own)
        yield key, stream.read(value_size)


def _decompressed(block: bytes) -> bytes:
    import cramjam

    try:
        if cramjam.snappy.decompress_raw_len(block) <= _MOST_EXPANSION * len(block):
            return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        pass
    raise ValueError("the block is damaged")


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number
