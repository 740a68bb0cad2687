"""Fourier transforms and audio features."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import FLOAT32
from shapeinfer.ops.signal import Cepstrum, Fourier, RealFourier, Spectrogram

_AXES = {"": 1, "2D": 2, "3D": 3}


@adapts("AudioSpectrogram", typed=None)
def _spectrogram(node: Spelling, x: str) -> str:
    return node.add(Spectrogram(node.attr("window_size"), node.attr("stride")), x)


@adapts("Mfcc", typed=None)
def _mfcc(node: Spelling, x: str, rate: str) -> str:
    return node.add(Cepstrum(node.attr("dct_coefficient_count", 13)), x, rate)


adapts_plainly(
    {
        f"{'I' * inverse}FFT{suffix}": Fourier(axes, inverse)
        for suffix, axes in _AXES.items()
        for inverse in (False, True)
    },
    (0, "Tcomplex"),
)


@adapts(*(f"RFFT{suffix}" for suffix in _AXES), typed=(0, "Treal"))
def _real_fourier(node: Spelling, x: str, lengths: str) -> str:
    dtype = node.dtype("Tcomplex", np.dtype(np.complex64))
    return node.add(RealFourier(_AXES[node.op_type[4:]], False, dtype), x, lengths)


@adapts(*(f"IRFFT{suffix}" for suffix in _AXES), typed=(0, "Tcomplex"))
def _inverse_real_fourier(node: Spelling, x: str, lengths: str) -> str:
    dtype = node.dtype("Treal", FLOAT32)
    return node.add(RealFourier(_AXES[node.op_type[5:]], True, dtype), x, lengths)
