"""A model's cost as lines of text."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from itertools import count

from shapeinfer.analysis.cost import Cost
from shapeinfer.analysis.factored import factored
from shapeinfer.analysis.fitting import Fit
from shapeinfer.analysis.layers import layers
from shapeinfer.dims import Dim, Size
from shapeinfer.dims.expr import Atom, Choice, Quotient
from shapeinfer.words import at_sizes, counted, left_out, plain, some

_WIDTH = 120
_MOST_PEAKS = 5
_MOST_LAYERS = 10
_MOST_ENTRIES = 8
_WIDEST_NAME = 64
_LONG_FORMULA = 110  # past this, a formula's divisions go by a name


def in_bytes(number: int) -> str:
    return _with_unit(number, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB"))


def in_macs(number: int) -> str:
    return _with_unit(number, 1000, ("MACs", "kMACs", "MMACs", "GMACs", "TMACs", "PMACs"))


def _with_unit(number: int, base: int, units: tuple[str, ...]) -> str:
    power = sum(number >= base**k for k in range(1, len(units)))
    whole, hundredths = divmod((200 * number // base**power + 1) // 2, 100)
    return f"{whole}.{hundredths:02} {units[power]}" if power else f"{number} {units[0]}"


def _exactly(number: int, in_unit: Callable[[int], str]) -> str:
    text = in_unit(number)
    return f"{text} ({number:,})" if "." in text else text


def cost_lines(cost: Cost, fit: Fit | None = None, everything: bool = False) -> list[str]:
    page = _Page(cost, everything)
    sections = {
        "Multiply-accumulates": list(page.macs()),
        "Peak of activations": list(page.peak()),
        "Weights": [_exactly(cost.weight_bytes, in_bytes)],
        "Where": list(page.symbols()),
        f"Costliest layers{page.at}": list(page.layers()),
        "Uncounted": list(page.uncounted()),
    }
    if fit:
        sections[f"Fits in {in_bytes(fit.memory)}"] = list(_fitting(cost, fit))
    lines = []
    for title, rows in sections.items():
        lines += [title, *(f"  {row}" for row in rows)] if rows else []
    return [part for line in lines for part in _wrapped(plain(cost.solution.nicknamed(line)))]


def _wrapped(line: str) -> list[str]:
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    return textwrap.wrap(line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


class _Page:
    def __init__(self, cost: Cost, everything: bool) -> None:
        self.cost = cost
        self.everything = everything
        typical = {symbol: cost.reference[symbol] for symbol in cost.open_symbols}
        typical |= {s: cost.reference[s] for s in cost.ranges if cost.worst(s.dim) is None}
        self.at = f" at {at_sizes(typical)}" if typical else ""
        self._names: dict[Atom, str] = {}
        self._taken = {*cost.solution.symbols, *(symbol.name for symbol in cost.ranges)}

    def _most(self, limit: int) -> int | None:
        return None if self.everything else limit

    def _formula(self, size: Size) -> str:
        text = factored(size)
        return text if len(text) <= _LONG_FORMULA else factored(size, self._name)

    def _name(self, atom: Atom) -> str | None:
        if atom not in self._names and isinstance(atom, Quotient | Choice):
            name = next(f"s{n}" for n in count() if f"s{n}" not in self._taken)
            self._taken.add(name)
            self._names[atom] = name
        return self._names.get(atom)

    def _worst(self, size: Size, in_unit: Callable[[int], str]) -> Iterator[str]:
        if isinstance(size, Dim) and not self.cost.undecided.keys().isdisjoint(size.symbols):
            worst = self.cost.worst(size)
            if isinstance(worst, Dim):
                yield f"worst case: {self._formula(worst)}"
            else:
                yield f"worst case: {'no bound' if worst is None else in_unit(worst)}"

    def macs(self) -> Iterator[str]:
        cost = self.cost
        least = "at least " * bool(cost.uncounted)
        if isinstance(cost.macs, Dim):
            yield least + self._formula(cost.macs)
            yield from self._worst(cost.macs, in_macs)
        else:
            yield least + _exactly(cost.macs, in_macs)
        if cost.bounded:
            yield f"with the costliest case of {some(cost.bounded)}"

    def peak(self) -> Iterator[str]:
        cost = self.cost
        shown = cost.peaks[: self._most(_MOST_PEAKS)]
        if len(shown) > 1:
            yield f"the largest of these, in bytes, in their order{self.at or ' in the worst case'}"
        for step in shown:
            size, where = step.bytes, f"  at {self._short(step.label)}" * bool(step.label)
            text = self._formula(size) + " bytes" * (len(shown) == 1)
            text = text if isinstance(size, Dim) else _exactly(size, in_bytes)
            yield from [text + where] if len(text + where) <= _WIDTH - 2 else [text, where]
            yield from (f"  {line}" for line in self._worst(size, in_bytes))
        yield from left_out(len(cost.peaks) - len(shown))
        if cost.unsized:
            names = some(list(map(self._short, cost.unsized)))
            yield f"and what is not known: the bytes of {names}"

    def symbols(self) -> Iterator[str]:
        yield from (f"{name} = {factored(atom.dim)}" for atom, name in self._names.items())
        rows = []
        for symbol, (low, high) in self.cost.ranges.items():
            where = f"  at {self._short(self.cost.origin(symbol) or 'a node')}"
            if symbol.formula:
                rows.append(f"{symbol} = {symbol.formula}")
            elif high is None:
                rows.append(f"{symbol} >= {low}{where}")
            else:
                rows.append(
                    f"{symbol} = {low}" if low is high else f"{low} <= {symbol} <= {high}{where}"
                )
        yield from self._first(rows)

    def layers(self) -> Iterator[str]:
        cost = self.cost
        ranked = [(cost.at_reference(layer.macs), layer) for layer in layers(cost)]
        ranked.sort(key=lambda row: -row[0])
        whole = sum(macs for macs, _ in ranked)
        rows = [
            (macs, self._short(layer.name) + f" (x{layer.copies})" * (layer.copies > 1), layer.ops)
            for macs, layer in ranked[: self._most(_MOST_LAYERS)]
        ]
        if rest := ranked[len(rows) :]:
            others = counted(sum(layer.copies for _, layer in rest), "other")
            rows.append((sum(macs for macs, _ in rest), others, []))
        width = max((len(name) for _, name, _ in rows), default=0)
        for macs, name, ops in rows if whole else ():
            yield f"{macs / whole:6.1%}  {in_macs(macs):>12}  {name:{width}}  {some(ops)}"

    def uncounted(self) -> Iterator[str]:
        groups: dict[tuple[str, str], list[str]] = {}
        for entry in self.cost.uncounted:
            groups.setdefault((entry.op, entry.reason), []).append(self._short(entry.label))
        yield from self._first([f"{op} at {some(at)}: {why}" for (op, why), at in groups.items()])

    def _first(self, rows: list[str]) -> list[str]:
        shown = rows[: self._most(_MOST_ENTRIES)]
        return shown + left_out(len(rows) - len(shown))

    def _short(self, name: str) -> str:
        name = plain(self.cost.solution.nicknamed(name))
        end = name[3 - _WIDEST_NAME :]
        return name if len(name) <= _WIDEST_NAME else f"...{end[max(end.find('/'), 0) :]}"


def _fitting(cost: Cost, fit: Fit) -> Iterator[str]:
    if not fit.rows:
        if cost.weight_bytes > fit.memory:
            yield "nothing: the weights alone take more"
        elif fit.symbols:
            yield f"no valid size of {' and '.join(symbol.name for symbol in fit.symbols)}"
        else:
            yield f"no: it takes {in_bytes(cost.memory_at({}))}"
    elif not fit.symbols:
        yield f"yes: it takes {in_bytes(cost.memory_at({}))}"
    elif len(fit.symbols) == 1:
        taken = in_bytes(cost.memory_at(fit.rows[0]))
        yield f"{at_sizes(fit.rows[0])} is the largest, which takes {taken} with the weights"
    else:
        first, second = fit.symbols
        table = [(first.name, f"largest {second}"), *((r[first], r[second]) for r in fit.rows)]
        left, right = (max(len(str(cell)) for cell in column) for column in zip(*table))
        yield from (f"{a:>{left}}  {b:>{right}}" for a, b in table)
