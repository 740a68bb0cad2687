"""A share of a size and the rest add up to it: `7*n // 20 + (13*n + 19) // 20` is `n`."""

from __future__ import annotations

from collections.abc import Iterator

from shapeinfer.dims.expr import Dim, Quotient, Size


def with_complements_joined(size: Size) -> Size:
    """Also `n - n // 2` is `(n + 1) // 2`. The formula gets no longer."""
    if not isinstance(size, Dim) or len(size.terms) < 2:
        return size
    for (atom, *others), factor in size.terms.items():
        if others or not isinstance(atom, Quotient):
            continue
        if sum(atom.symbols[0] in a.symbols for m in size.terms for a in m) < 2:
            continue
        for complete in _completions(atom):
            shorter = size + factor * (complete - atom.dim)
            if not isinstance(shorter, Dim) or shorter.weight < size.weight:
                return with_complements_joined(shorter)
    return size


def _completions(share: Quotient) -> Iterator[Size]:
    """The share, written as a whole less the rest."""
    top, bottom = share.top, share.bottom
    if not isinstance(top, Dim) or not isinstance(bottom, int):
        return
    if bottom % 2 == 0:
        yield top // (bottom // 2) - (top + bottom // 2) // bottom
    if len(top.terms) == 1 and 1 < (coefficient := next(iter(top.terms.values()))) < bottom:
        whole = (top - top.const) // coefficient
        yield whole - (bottom * whole - top + bottom - 1) // bottom
