"""Fourier transforms and their windows."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Op
from shapeinfer.ops.signal import DFT, STFT, CosineWindow, MelWeightMatrix

_WINDOWS = {
    "BlackmanWindow": (0.42, -0.5, 0.08),
    "HammingWindow": (25 / 46, -21 / 46),
    "HannWindow": (0.5, -0.5),
}


@adapts("DFT", since=20)
def _dft(node: OnnxNode) -> Op:
    return DFT(node.flag("inverse"), node.flag("onesided"))


@adapts("DFT")
def _dft_by_attribute(node: OnnxNode) -> Wired:
    return Wired(DFT(node.flag("inverse"), node.flag("onesided")), (0, 1, node.ints("axis")))


@adapts("STFT")
def _stft(node: OnnxNode) -> Op:
    return STFT(node.flag("onesided"))


@adapts(*_WINDOWS)
def _window(node: OnnxNode) -> Op:
    dtype = dtype_of(node.attr("output_datatype"))
    return CosineWindow(_WINDOWS[node.op_type], node.flag("periodic"), dtype)


@adapts("HammingWindow", since=29)
def _hamming_window(node: OnnxNode) -> Op:
    weights = node.attr("alpha", 0.54), -node.attr("beta", 0.46)
    return CosineWindow(weights, node.flag("periodic"), dtype_of(node.attr("output_datatype")))


@adapts("MelWeightMatrix")
def _mel_weight_matrix(node: OnnxNode) -> Op:
    return MelWeightMatrix(dtype_of(node.attr("output_datatype")))
