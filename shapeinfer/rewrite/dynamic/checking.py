"""Hold the new model against the fixed one on real runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from shapeinfer.analysis.samples import Sampler
from shapeinfer.dims import Symbol
from shapeinfer.errors import KernelError, OptionError
from shapeinfer.graph import Array
from shapeinfer.ops.quantized.linear import DynamicQuantizeLinear, QuantizeLinear
from shapeinfer.rewrite.dynamic.choices import Remark
from shapeinfer.rewrite.dynamic.evaluating import RANDOM_OPS
from shapeinfer.rewrite.dynamic.layouts import Axes, batch_axis, before_batch
from shapeinfer.rewrite.dynamic.plan import Plan, refusal
from shapeinfer.rewrite.dynamic.site import RANGE_SHARED, ROWS_MEET
from shapeinfer.solution import Solution

Values = dict[str, Any]
Runner = Callable[[Values], Values]

TOLERANCE = 3e-4  # of an output's largest element
ROUNDED_TOLERANCE = 0.03  # of its mean, where the model rounds to 16 bits or fewer
_NUDGE, _NOISES = 4, 10  # units in the last place, and how many times their effect may pass


def checked(
    plan: Plan, new: Solution, run_fixed: Runner, run_new: Runner
) -> tuple[list[str], list[Remark]]:
    """What the runs show, and doubts on what they cannot. Refuses on a mismatch."""
    check = _Check(plan, new, run_fixed, run_new)
    try:
        check.at_old_sizes()
        check.row_by_row()
    except _NoRunError as error:
        check.doubts.append(unchecked(str(error)))
    return check.shown, check.doubts


def unchecked(why: str) -> Remark:
    return Remark(f"the result is not checked on real runs: {why}")


class _NoRunError(Exception):
    pass


class _Check:
    def __init__(self, plan: Plan, new: Solution, run_fixed: Runner, run_new: Runner) -> None:
        self.plan, self.new, self.run_fixed, self.run_new = plan, new, run_fixed, run_new
        self.space, self.sampler, self.point = plan.space, Sampler(new), plan.point_in(new)
        self.inputs = {n: tuple(map(self.space.axis, d)) for n, d in plan.request.shapes.items()}
        self.doubts: list[Remark] = []
        self.shown: list[str] = []
        ops = [node.op for scope in new.main.walk() for node in scope.nodes]
        narrow = (fact.dtype for fact in new.tensors.values() if fact.dtype is not None)
        self.is_rounded = any(isinstance(op, QuantizeLinear | DynamicQuantizeLinear) for op in ops)
        self.is_rounded |= any("float" in dtype.name and dtype.itemsize < 4 for dtype in narrow)
        self.is_random = any(isinstance(op, RANDOM_OPS) for op in ops)
        if self.is_random:
            self.doubts.append(
                Remark("the model draws random numbers, so runs compare only shapes")
            )

    def at_old_sizes(self) -> None:
        feeds, (wanted,) = self._accepted(self.point, lambda feeds: [feeds])
        self._compare(self._run(feeds, "the old sizes"), feeds, wanted, "at the old sizes")
        self.shown.append("at the old sizes it equals the fixed model")

    def row_by_row(self) -> None:
        batch, outputs = self.space.batch, self.plan.outputs
        apart = {name: flow for name, flow in outputs.items() if ROWS_MEET not in flow.mixed_by}
        if batch is None or not apart:
            return
        old, own = self.space.freed[batch], self.new.symbol(batch.label)
        count = max(old + 1, 3)
        # One range for all rows is each row's own only where the rows are copies.
        is_copied = any(RANGE_SHARED in flow.mixed_by for flow in apart.values())
        if is_copied:
            count = 2 * old
        groups = [[(start + k) % count for k in range(old)] for start in range(0, count, old)]

        def parts(feeds: Values) -> list[Values]:
            if is_copied:
                feeds.update(self._fed_rows(feeds, [k % old for k in range(count)], count))
            return [self._fed_rows(feeds, rows, count) for rows in groups]

        feeds, results = self._accepted(self._point_with(own, count), parts)
        got = self._run(feeds, f"a batch of {count}")
        for rows, fed, wanted in zip(groups, parts(feeds), results):
            part = {name: _rows(got[name], flow.axes, rows, count) for name, flow in apart.items()}
            self._compare(part, fed, wanted, f"in row {rows[0]} of a batch of {count}")
        rows_of = f"each of {count} {'equal' if is_copied else 'different'} rows"
        self.shown.append(f"{rows_of} equals the fixed model on that row")

    def _point_with(self, batch: Symbol, count: int) -> dict[Symbol, int]:
        """Sizes that were open give way, where a node takes a batch only at some of them."""
        point, sizes = {**self.point, batch: count}, self.new.main.sizes
        freed = [self.new.symbol(symbol.label) for symbol in self.space.freed]
        for symbol in sorted(point, key=lambda symbol: symbol not in freed):
            if symbol not in freed and not sizes.given(symbol.dim == point[symbol]):
                other = sizes.example(symbol.dim != point[symbol], symbol.dim <= point[symbol] + 64)
                point[symbol] = (other or point).get(symbol, point[symbol])
            sizes = sizes.given(symbol.dim == point[symbol]) or sizes
        return point

    def _fed_rows(self, feeds: Values, rows: list[int], count: int) -> Values:
        return {n: _rows(value, self.inputs.get(n), rows, count) for n, value in feeds.items()}

    def _accepted(
        self, sizes: Mapping[Symbol, int], parts: Callable[[Values], list[Values]]
    ) -> tuple[Values, list[Values]]:
        """Inputs on whose parts the fixed model runs, with finite results if there are such."""
        found, problem = None, ""
        try:
            for feeds in self._feeds(sizes):
                try:
                    results = [self.run_fixed(part) for part in parts(feeds)]
                except KernelError as error:
                    problem = problem or str(error)
                    continue
                found = found or (feeds, results)
                if all(_is_telling(value) for each in results for value in each.values()):
                    return feeds, results
        except (OptionError, KeyError) as error:
            problem = str(error)
        if found is None:
            raise _NoRunError(f"the fixed model does not run on made-up inputs ({problem})")
        self.doubts[:] = dict.fromkeys([*self.doubts, Remark("an output was all NaN in the check")])
        return found

    def _feeds(self, sizes: Mapping[Symbol, int]) -> Iterator[Values]:
        for recipe in self.sampler.recipes(sizes):
            feeds = self.sampler.inputs(sizes, recipe, {})
            if recipe.varied:
                yield {name: self._varied(name, value) for name, value in feeds.items()}
            yield feeds

    def _varied(self, name: str, value: Any) -> Any:
        """Masks of a different length in each row, and integers that differ too."""
        if not isinstance(value, np.ndarray) or not value.ndim or self.sampler.indexes(name):
            return value
        if value.dtype.kind not in "iu" and not (
            value.dtype.kind == "f" and "mask" in name.lower()
        ):
            return value
        if value.dtype.itemsize == 1 and value.ndim > 2:
            return np.random.default_rng(0).integers(0, 256, value.shape).astype(value.dtype)
        if value.ndim == 1:
            return value + (np.arange(value.size) % 2).astype(value.dtype)
        width, rows = value.shape[-1], np.arange(math.prod(value.shape[:-1]))
        lengths = width - rows % max(width // 2, min(width, 2), 1)
        return (np.arange(width) < lengths[:, None]).astype(value.dtype).reshape(value.shape)

    def _run(self, feeds: Values, where: str) -> Values:
        try:
            return self.run_new(feeds)
        except KernelError as error:
            node = getattr(error, "node", None)
            fault = Remark(
                f"the new model fails at {where}: {error}", (node.label,) if node else ()
            )
            raise refusal([fault]) from None

    def _compare(self, got: Values, fed: Values, wanted: Values, where: str) -> None:
        """`wanted` is what the fixed model makes of `fed`."""
        if unlike := [name for name in got if not self._is_close(got[name], wanted[name])]:
            nudged = self.run_fixed({name: _nudged(value) for name, value in fed.items()})
            for name in unlike:
                if not _is_rounding(got[name], wanted[name], nudged[name]):
                    fault = Remark(f"an output differs from the fixed model's {where}", (name,))
                    raise refusal([fault])

    def _is_close(self, got: Any, wanted: Any) -> bool:
        if isinstance(wanted, dict):
            return got.keys() == wanted.keys() and self._is_close(
                [*got.values()], [*wanted.values()]
            )
        if isinstance(wanted, list):
            return len(got) == len(wanted) and all(map(self._is_close, got, wanted))
        got, wanted = np.asarray(got), np.asarray(wanted)
        if got.shape != wanted.shape or self.is_random or not wanted.size:
            return bool(got.shape == wanted.shape)
        if wanted.dtype.kind in "OSU":
            return bool((got == wanted).all())
        a, b = got.astype(complex), wanted.astype(complex)
        finite = np.isfinite(b)
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return False
        errors, sizes = np.abs(a[finite] - b[finite]), np.abs(b[finite])
        scale = 0 if wanted.dtype.kind in "iub" else _scale(sizes)
        if (errors <= TOLERANCE * (scale + sizes * bool(scale)) + 1e-7).all():
            return True
        return self.is_rounded and bool(errors.mean() <= ROUNDED_TOLERANCE * sizes.mean())


def _nudged(value: Any) -> Any:
    """Floats move by about as much as another order of additions would move a sum."""
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        return value
    steps = np.random.default_rng(0).integers(-_NUDGE, _NUDGE + 1, value.shape)
    return np.asarray(value * (1 + steps * np.finfo(value.dtype).eps)).astype(value.dtype)


def _is_rounding(got: Any, wanted: Any, nudged: Any) -> bool:
    """Whether the fixed model itself magnifies rounding errors to about this difference."""
    arrays = [x for x in (got, wanted, nudged) if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
    if len(arrays) < 3 or len({x.shape for x in arrays}) > 1:
        return False
    error, noise = (np.abs(x.astype(float) - wanted).mean() for x in (got, nudged))
    return bool(error <= min(_NOISES * noise, ROUNDED_TOLERANCE * np.abs(wanted).mean()))


def _scale(sizes: Array) -> float:
    """The largest element, but for the huge ones that stand for minus infinity."""
    return float(sizes[sizes < 1e30].max(initial=0))


def _is_telling(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size
    return not is_float or not np.isnan(value).all()


def _rows(value: Any, axes: Axes | None, rows: list[int], count: int) -> Any:
    """These rows of a batch of `count`, wherever the tensor has them."""
    at = None if axes is None else batch_axis(axes)
    if isinstance(value, list):
        if at is not None:
            return [_rows(item, axes, rows, count) for item in value]
        is_one_a_row = len(value) == count and all(isinstance(item, dict) for item in value)
        return [value[row] for row in rows] if is_one_a_row else value
    if at is None or axes is None:
        return value
    outer, shape = before_batch(axes[at : at + 1]).old, value.shape
    if len(shape) != len(axes) or shape[at] % (outer * count):
        return value
    split = value.reshape(*shape[:at], outer, count, shape[at] // (outer * count), *shape[at + 1 :])
    part = split.take(rows, at + 1)
    return part.reshape(*shape[:at], shape[at] // count * len(rows), *shape[at + 1 :])
