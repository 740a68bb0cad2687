"""The domain ai.onnx.ml: features and labels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import table
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import FLOAT32, INT64, STRING, Array, Constant, Op
from shapeinfer.graph.execute import stored_value
from shapeinfer.ops.ml.features import (
    EncodeCategories,
    JoinFeatures,
    Lookup,
    MapToRow,
    PerFeature,
    PickFeatures,
    TwoWayLookup,
    ZipMap,
)

_DOMAIN = "ai.onnx.ml"
_LISTS = {"strings": STRING, "int64s": INT64, "ints": INT64, "floats": FLOAT32}
_CASTS = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}
_NORMS: dict[str, Callable[[Array], Array]] = {
    "MAX": lambda x: x.max(-1, keepdims=True, initial=-np.inf),
    "L1": lambda x: np.abs(x).sum(-1, keepdims=True),
    "L2": lambda x: np.sqrt(np.square(x).sum(-1, keepdims=True)),
}

adapts = functools.partial(table.adapts, domain=_DOMAIN)
table.adapts_plainly({"ArrayFeatureExtractor": PickFeatures()}, _DOMAIN)


def listed(node: OnnxNode, stem: str) -> Array:
    """The list that one of the attributes `stem_strings`, `stem_int64s` and so on holds."""
    if (tensor := node.attr(f"{stem}_tensor", None)) is not None:
        return _array(node, tensor)
    for suffix, dtype in _LISTS.items():
        if values := node.attr(f"{stem}_{suffix}", ()):
            return np.array(values, dtype)
    raise ModelError(f"{node} lacks its {stem}")


def _array(node: OnnxNode, tensor: Constant) -> Array:
    return np.ravel(stored_value(f"an attribute of {node}", tensor))


@adapts("FeatureVectorizer")
def _feature_vectorizer(node: OnnxNode) -> Op:
    return JoinFeatures(node.attr("inputdimensions"))


@adapts("Binarizer")
def _binarizer(node: OnnxNode) -> Op:
    threshold = node.attr("threshold")
    return PerFeature("Binarizer", lambda x: x > threshold)


@adapts("Scaler")
def _scaler(node: OnnxNode) -> Op:
    offset = np.array(node.attr("offset", (0,)), FLOAT32).squeeze()
    scale = np.array(node.attr("scale", (1,)), FLOAT32).squeeze()
    return PerFeature(
        "Scaler", lambda x: (x - offset) * scale, max(offset.size, scale.size), FLOAT32
    )


@adapts("Imputer")
def _imputer(node: OnnxNode) -> Op:
    fills = listed(node, "imputed_value")
    missing = node.attr(
        "replaced_value_float" if fills.dtype == FLOAT32 else "replaced_value_int64"
    )

    def impute(x: Array) -> Array:
        # onnxruntime takes the first fill for all where there is not one for each feature.
        fill = fills if x.shape[-1:] == fills.shape else fills[0]
        return np.where(np.isnan(x) if math.isnan(missing) else x == missing, fill, x)

    return PerFeature("Imputer", impute)


@adapts("Normalizer")
def _normalizer(node: OnnxNode) -> Op:
    norm_of = _NORMS[node.attr("norm")]

    def normalize(x: Array) -> Array:
        norm = norm_of(x.astype(np.float64))
        return np.asarray(x / np.where(norm == 0, 1, norm))

    return PerFeature("Normalizer", normalize, dtype=FLOAT32)


def _two_way(node: OnnxNode, strings: Array, integers: Array) -> Op:
    return TwoWayLookup(
        Lookup(strings, integers, node.attr("default_int64")),
        Lookup(integers, strings, node.attr("default_string")),
    )


@adapts("CategoryMapper")
def _category_mapper(node: OnnxNode) -> Op:
    strings, integers = node.attr("cats_strings"), node.attr("cats_int64s")
    return _two_way(node, np.array(strings, STRING), np.array(integers, INT64))


@adapts("LabelEncoder")
def _label_encoder_by_position(node: OnnxNode) -> Op:
    classes = np.array(node.attr("classes_strings", ()), STRING)
    return _two_way(node, classes, np.arange(len(classes), dtype=INT64))


@adapts("LabelEncoder", since=2)
def _label_encoder(node: OnnxNode) -> Op:
    keys, values = listed(node, "keys"), listed(node, "values")
    default = node.attr(
        {"O": "default_string", "f": "default_float"}.get(values.dtype.kind, "default_int64")
    )
    if (tensor := node.attr("default_tensor", None)) is not None:
        default = _array(node, tensor)[0]
    return Lookup(keys, values, default)


@adapts("OneHotEncoder")
def _one_hot_encoder(node: OnnxNode) -> Op:
    return EncodeCategories(listed(node, "cats"), node.flag("zeros"))


@adapts("CastMap")
def _cast_map(node: OnnxNode) -> Op:
    keys = range(node.attr("max_map")) if node.attr("map_form") == "SPARSE" else None
    return MapToRow(keys, _CASTS[node.attr("cast_to")])


@adapts("DictVectorizer")
def _dict_vectorizer(node: OnnxNode) -> Op:
    return MapToRow(node.attr("string_vocabulary", ()) or node.attr("int64_vocabulary"))


@adapts("ZipMap")
def _zip_map(node: OnnxNode) -> Op:
    return ZipMap(listed(node, "classlabels"))
