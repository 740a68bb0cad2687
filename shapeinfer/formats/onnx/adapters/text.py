"""Ops on strings."""

from __future__ import annotations

from typing import Literal

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import BOOL, Op
from shapeinfer.ops.elementwise import Combine, Map
from shapeinfer.ops.text import CountNgrams, StringNormalizer, StringSplit

_CASES: dict[str, Literal["lower", "upper"] | None] = {
    "LOWER": "lower",
    "UPPER": "upper",
    "NONE": None,
}

adapts_plainly(
    {
        "RegexFullMatch": Map("RegexFullMatch", dtype=BOOL),
        "StringConcat": Combine("StringConcat", np.add),
    }
)


@adapts("StringNormalizer")
def _string_normalizer(node: OnnxNode) -> Op:
    case = _CASES[node.attr("case_change_action")]
    return StringNormalizer(
        frozenset(node.attr("stopwords", ())), node.flag("is_case_sensitive"), case
    )


@adapts("StringSplit")
def _string_split(node: OnnxNode) -> Op:
    most = node.attr("maxsplit", -1)
    return StringSplit(node.attr("delimiter", "") or None, most if most >= 0 else None)


@adapts("TfIdfVectorizer")
def _tf_idf_vectorizer(node: OnnxNode) -> Op:
    return CountNgrams(max(node.attr("ngram_indexes")) + 1)
