"""RNN, GRU and LSTM."""

from __future__ import annotations

from typing import Any

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts
from shapeinfer.graph import Op
from shapeinfer.ops.recurrent import ACTIVATIONS, GRU, LSTM, RNN, Activation, Direction


def _activations(node: OnnxNode) -> tuple[Activation, ...]:
    """Each function takes the next alpha and beta, if it has any use for them."""
    supplies = iter(node.attr("activation_alpha", ())), iter(node.attr("activation_beta", ()))
    found = []
    for name in node.attr("activations", ()):
        if name.lower() not in ACTIVATIONS:
            raise ModelError(f"{node} has the unknown activation {name!r}")
        _, defaults = ACTIVATIONS[name.lower()]
        found.append(Activation(name.lower(), tuple(map(next, supplies, defaults))))
    return tuple(found)


def _layer(node: OnnxNode) -> dict[str, Any]:
    direction = "forward"  # the schema of GRU 1 misspells its default
    if "direction" in node.attributes:
        direction = node.one_of("direction", "forward", "reverse", "bidirectional")
    return {
        "hidden": node.attr("hidden_size", None),
        "direction": Direction[direction.upper()],
        "batch_first": node.flag("layout"),
        "activations": _activations(node),
        "clip": node.attr("clip", None),
    }


@adapts("RNN")
def _rnn(node: OnnxNode) -> Op:
    return RNN(**_layer(node))


@adapts("GRU")
def _gru(node: OnnxNode) -> Op:
    return GRU(**_layer(node), linear_before_reset=node.flag("linear_before_reset"))


@adapts("LSTM")
def lstm_of(node: OnnxNode) -> LSTM:
    return LSTM(**_layer(node), couples_forget=node.flag("input_forget"))
