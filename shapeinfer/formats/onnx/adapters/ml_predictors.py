"""The domain ai.onnx.ml: linear models, support vector machines and tree ensembles."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from shapeinfer.formats.onnx.adapters.ml_features import adapts, listed
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.reference import WithReferenceKernel
from shapeinfer.graph import INT64, STRING, Op
from shapeinfer.ops.ml.predictors import Classifier, Regressor


class _OnSamples(WithReferenceKernel):
    """`onnx.reference` takes matrices only, and a vector is one sample."""

    def eval(self, *inputs: Any) -> tuple[Any, ...]:
        return super().eval(np.atleast_2d(inputs[0]))


def _predictor(op_type: str) -> Callable[[Callable[[OnnxNode], Op]], object]:
    return lambda build: adapts(op_type)(lambda node: _OnSamples(build(node), node))


def _count(node: OnnxNode, name: str) -> int:
    return len(node.attr(name, ()))


def _weights(node: OnnxNode) -> int:
    return _count(node, "coefficients") + _count(node, "support_vectors")


@_predictor("LinearRegressor")
def _linear_regressor(node: OnnxNode) -> Op:
    targets = node.attr("targets")
    return Regressor(targets, _count(node, "coefficients") // targets, coefficients=_weights(node))


@_predictor("LinearClassifier")
def _linear_classifier(node: OnnxNode) -> Op:
    strings = _count(node, "classlabels_strings")
    classes = strings or _count(node, "classlabels_ints")
    rows = _count(node, "intercepts") or classes
    scores = 2 if (rows, classes) == (1, 2) else rows
    features = _count(node, "coefficients") // rows
    return Classifier(
        scores, features, label_dtype=STRING if strings else INT64, coefficients=_weights(node)
    )


@_predictor("SVMRegressor")
def _svm_regressor(node: OnnxNode) -> Op:
    if vectors := node.attr("n_supports"):
        return Regressor(1, _count(node, "support_vectors") // vectors, coefficients=_weights(node))
    return Regressor(1, _count(node, "coefficients"), coefficients=_weights(node))


@_predictor("SVMClassifier")
def _svm_classifier(node: OnnxNode) -> Op:
    labels = listed(node, "classlabels")
    scores = classes = len(labels)
    features = _count(node, "coefficients") // classes
    if vectors := sum(node.attr("vectors_per_class", ())):
        features = _count(node, "support_vectors") // vectors
        if not _count(node, "prob_a"):
            scores = max(math.comb(classes, 2), 2)  # one for each pair of classes
    return Classifier(scores, features, label_dtype=labels.dtype, coefficients=_weights(node))


def _features_split_on(node: OnnxNode) -> int:
    splits = zip(node.attr("nodes_featureids", ()), node.attr("nodes_modes", ()))
    return max((int(feature) + 1 for feature, mode in splits if mode != "LEAF"), default=0)


@_predictor("TreeEnsembleRegressor")
def _tree_ensemble_regressor(node: OnnxNode) -> Op:
    return Regressor(node.attr("n_targets"), _features_split_on(node), True)


@_predictor("TreeEnsembleClassifier")
def _tree_ensemble_classifier(node: OnnxNode) -> Op:
    labels = listed(node, "classlabels")
    return Classifier(len(labels), _features_split_on(node), True, label_dtype=labels.dtype)


@_predictor("TreeEnsemble")
def _tree_ensemble(node: OnnxNode) -> Op:
    # A tree that is one leaf is written as a node whose two branches are that leaf.
    names = ("featureids", "trueleafs", "falseleafs", "truenodeids", "falsenodeids")
    splits = zip(*(node.attr(f"nodes_{name}") for name in names))
    read = (f for f, a_leaf, b_leaf, a, b in splits if not (a_leaf and b_leaf and a == b))
    return Regressor(node.attr("n_targets"), max(read, default=-1) + 1, True, dtype=None)
