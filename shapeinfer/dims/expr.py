"""Integer formulas in normal form: interned polynomials over symbols and a few other atoms."""

from __future__ import annotations

import enum
import math
import weakref
from collections.abc import Iterable, Mapping
from itertools import count
from numbers import Integral
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from shapeinfer import limits
from shapeinfer.errors import LimitError, UndecidedError

if TYPE_CHECKING:
    from shapeinfer.dims.closed import Closed

Size: TypeAlias = "int | Dim"
Test: TypeAlias = "bool | Cond"
Monomial: TypeAlias = "tuple[Atom, ...]"
by_serial = attrgetter("serial")


class Kind(enum.IntEnum):
    """Where a symbol comes from. An equation eliminates the symbol of the highest kind."""

    INPUT = 0
    ITERATION = 1  # the counter of a loop, inside its body
    DEFINED = 2  # the name of a formula that grew too large
    ROUNDED = 3  # float arithmetic that runtimes round differently
    DATA = 4  # a size that data decides
    VALUE = 5  # an element of a small tensor that only a run can tell
    UNKNOWN = 6  # a variable of the solver


class Term:
    """What atoms, dims and conditions share. Equal structure means the same object."""

    __slots__ = ("serial", "symbols", "table", "weight")
    serial: int
    symbols: tuple[Symbol, ...]
    table: SymbolTable
    weight: int

    def _register(self, table: SymbolTable, parts: Iterable[Term | int]) -> None:
        self.table = table
        self.serial = next(table.serials)
        symbols: tuple[Symbol, ...] = ()
        others: list[Symbol] = []
        weight = 1
        for part in parts:
            if isinstance(part, Term):
                weight += part.weight
                if not symbols:
                    symbols = part.symbols
                elif part.symbols != symbols:
                    others += part.symbols
        self.symbols = tuple(sorted({*symbols, *others}, key=by_serial)) if others else symbols
        self.weight = weight


class Atom(Term):
    """A factor that polynomial arithmetic does not look into."""

    __slots__ = ("dim",)
    dim: Dim

    def _finish(self) -> None:
        self.dim = Dim(self.table, {(self,): 1}, 0)
        self.dim.atom = self


class Symbol(Atom):
    __slots__ = ("_origin", "formula", "high", "kind", "label", "low", "name")

    def __init__(self, table: SymbolTable, name: str, kind: Kind, low: float, high: float) -> None:
        self.table = table
        self.serial = next(table.serials)
        self.symbols = (self,)
        self.weight = 1
        self.name = name or f"_{self.serial}"
        self.label = name
        self.kind = kind
        self.low = low
        self.high = high
        self.formula: Closed | None = None  # the exact value of a rounded symbol
        self._origin: weakref.ref[Any] | None = None
        self._finish()

    @property
    def origin(self) -> Any:
        """The solver's note on where the symbol was born.

        It is held weakly: the note leads back to numpy arrays of formulas, and Python never frees
        a cycle that runs through one.
        """
        return self._origin and self._origin()

    @origin.setter
    def origin(self, note: Any) -> None:
        self._origin = weakref.ref(note)

    def __repr__(self) -> str:
        return self.name


class Quotient(Atom):
    """`top // bottom`, rounded down as in Python."""

    __slots__ = ("bottom", "top")

    def __init__(self, table: SymbolTable, top: Size, bottom: Size) -> None:
        self.top = top
        self.bottom = bottom
        self._register(table, (top, bottom))
        self._finish()


class Extremum(Atom):
    __slots__ = ("args", "is_max")

    def __init__(self, table: SymbolTable, is_max: bool, args: tuple[Size, ...]) -> None:
        self.is_max = is_max
        self.args = args
        self._register(table, args)
        self._finish()


class Choice(Atom):
    """`yes if test else no`."""

    __slots__ = ("no", "test", "yes")

    def __init__(self, table: SymbolTable, test: Cond, yes: Size, no: Size) -> None:
        self.test = test
        self.yes = yes
        self.no = no
        self._register(table, (test, yes, no))
        self._finish()


class Dim(Term):
    """A formula that is not a plain integer. Arithmetic on Dims gives `int | Dim`.

    A comparison gives a bool where the symbols' bounds decide it, and else a `Cond`.
    """

    __slots__ = ("atom", "const", "shifts", "terms")

    def __init__(self, table: SymbolTable, terms: dict[Monomial, int], const: int) -> None:
        self.terms = terms
        self.const = const
        self.shifts = {const: self}  # by their constant, the formulas with these terms
        self.atom: Atom | None = None  # set when the whole formula is one atom
        self._register(table, [atom for monomial in terms for atom in monomial])

    def _with_const(self, const: int) -> Dim:
        found = self.shifts.get(const)
        if found is None:
            found = self.shifts[const] = Dim.__new__(Dim)
            found.terms, found.const, found.shifts = self.terms, const, self.shifts
            found.table, found.symbols, found.weight = self.table, self.symbols, self.weight
            found.serial, found.atom = next(self.table.serials), None
        return found

    def __add__(self, other: Size) -> Size:
        if type(other) is int:
            return self._with_const(self.const + other)
        if isinstance(other, Dim):
            return combine(self, other, 1)
        if not isinstance(other, (int, Integral)):
            return NotImplemented
        return self + int(other)

    __radd__ = __add__

    def __sub__(self, other: Size) -> Size:
        return combine(self, other, -1) if isinstance(other, Dim) else self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __neg__(self) -> Size:
        return self * -1

    def __mul__(self, other: Size) -> Size:
        if type(other) is not int and not isinstance(other, Dim):
            if not isinstance(other, (int, Integral)):
                return NotImplemented
            return self * int(other)
        if type(other) is int and other in (0, 1):
            return self if other else 0
        key = (_multiply, self, other)
        found: Size | None = self.table.cache.get(key)
        if found is None:
            found = _multiply(self, other) if isinstance(other, Dim) else _scaled(self, other)
            self.table.cache[key] = found
        return found

    __rmul__ = __mul__

    def __floordiv__(self, other: Size) -> Size:
        return division.floor_div(self, as_size(other))

    def __rfloordiv__(self, other: int) -> Size:
        return division.floor_div(as_size(other), self)

    def __mod__(self, other: Size) -> Size:
        return self - other * (self // other)

    def __rmod__(self, other: int) -> Size:
        return other - self * (other // self)

    def __ge__(self, other: Size) -> Test:
        return logic.not_negative(self - other)

    def __le__(self, other: Size) -> Test:
        return logic.not_negative(other - self)

    def __gt__(self, other: Size) -> Test:
        return logic.not_negative(self - other - 1)

    def __lt__(self, other: Size) -> Test:
        return logic.not_negative(other - self - 1)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Dim):
            if other.table is not self.table:  # the results of two inferences
                return str(self) == str(other)
            return other is self or logic.is_zero(self - other)
        if isinstance(other, (int, Integral)):
            return logic.is_zero(self - int(other))
        return NotImplemented

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else logic.negate(equal)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        return printer.show(self)

    def evaluate(self, sizes: Mapping[str, int]) -> int:
        """The value at these sizes of the symbols, by name."""
        return int(rewrite.evaluate(self, _by_symbol(self, sizes)))

    def to_sympy(self) -> Any:
        from shapeinfer.dims.to_sympy import to_sympy

        return to_sympy(self)


class Cond(Term):
    """A condition that the symbols' own bounds do not decide."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise UndecidedError(f"whether {self} depends on the sizes")

    def __repr__(self) -> str:
        return printer.show(self)

    def evaluate(self, sizes: Mapping[str, int]) -> bool:
        """Whether it holds at these sizes of the symbols, by name."""
        return bool(rewrite.evaluate(self, _by_symbol(self, sizes)))


class Compare(Cond):
    """`dim >= 0`, `dim == 0` or `dim != 0`."""

    __slots__ = ("dim", "relation")

    def __init__(self, table: SymbolTable, relation: str, dim: Dim) -> None:
        self.relation = relation
        self.dim = dim
        self._register(table, (dim,))


class Junction(Cond):
    __slots__ = ("is_and", "parts")

    def __init__(self, table: SymbolTable, is_and: bool, parts: tuple[Cond, ...]) -> None:
        self.is_and = is_and
        self.parts = parts
        self._register(table, parts)


class SymbolTable:
    """Owns the symbols and formulas of one inference. Those of two tables meet in a third."""

    def __init__(self) -> None:
        self.serials = count()
        self.ranges = intervals.Ranges()
        self.cache: dict[tuple[Any, ...], Any] = {}
        self.stand_ins: dict[Symbol, Atom] = {}  # symbols that serve only to find bounds
        self._polynomials: dict[object, Dim] = {}

    def symbol(
        self, name: str = "", kind: Kind = Kind.INPUT, low: float = 0, high: float = math.inf
    ) -> Symbol:
        """A new symbol, whatever its name. Formulas are simplified within its bounds."""
        return Symbol(self, name, kind, low, high)

    def polynomial(self, terms: dict[Monomial, int], const: int) -> Size:
        """The interned sum. `terms` holds no zero coefficient."""
        if len(terms) == 1:
            ((monomial, coefficient),) = terms.items()
            if coefficient == 1 and len(monomial) == 1:
                return monomial[0].dim._with_const(const)
            key: object = (monomial, coefficient)
        elif terms:
            key = frozenset(terms.items())
        else:
            return const
        found = self._polynomials.get(key)
        if found is None:
            if len(terms) > 1:
                terms = {m: terms[m] for m in sorted(terms, key=monomial_order)}
            found = self._polynomials[key] = Dim(self, terms, const)
        return found._with_const(const)

    def intern(self, kind: type[Any], *parts: Any) -> Any:
        key = (kind, *parts)
        found = self.cache.get(key)
        if found is None:
            found = self.cache[key] = kind(self, *parts)
        return found


def _by_symbol(formula: Term | int, sizes: Mapping[str, int]) -> dict[Symbol, int]:
    """A symbol that has a formula needs no size of its own."""
    found: dict[Symbol, int] = {}
    for symbol in symbols_of(formula):
        if symbol.formula and symbol.name not in sizes:
            found |= _by_symbol(symbol.formula.argument, sizes)
        else:
            found[symbol] = sizes[symbol.name]
    return found


def monomial_order(monomial: Monomial) -> tuple[int, list[int]]:
    if len(monomial) == 1:
        return 1, [monomial[0].serial]
    return len(monomial), [*map(by_serial, reversed(monomial))]


def combine(a: Dim, b: Dim, factor: int) -> Size:
    """`a + factor * b`."""
    if a.table is not b.table:
        left, right = mixing.in_one_table((a, b))
        return total((left, factor * right))
    if a.shifts is b.shifts and factor == -1:
        return a.const - b.const
    terms = a.terms.copy()
    for monomial, coefficient in b.terms.items():
        if summed := terms.get(monomial, 0) + factor * coefficient:
            terms[monomial] = summed
        else:
            del terms[monomial]
    return a.table.polynomial(terms, a.const + factor * b.const)


def total(sizes: Iterable[Size]) -> Size:
    """The sum, in time linear in the number of terms."""
    terms: dict[Monomial, int] = {}
    const, table = 0, None
    for size in (sizes := list(sizes)):
        if isinstance(size, Dim):
            if table and size.table is not table:
                return total(mixing.in_one_table(sizes))
            table = size.table
            const += size.const
            for monomial, coefficient in size.terms.items():
                terms[monomial] = terms.get(monomial, 0) + coefficient
        else:
            const += size
    return table.polynomial({m: c for m, c in terms.items() if c}, const) if table else const


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    factor = 1
    for size in sizes:
        if isinstance(size, Dim):
            result = size * result
        else:
            factor *= size
    return result * factor


def all_terms(dim: Dim) -> dict[Monomial, int]:
    """The terms, with the constant under the empty monomial."""
    return {(): dim.const, **dim.terms} if dim.const else dim.terms


def from_terms(table: SymbolTable, terms: Mapping[Monomial, int]) -> Size:
    return table.polynomial({m: c for m, c in terms.items() if c and m}, terms.get((), 0))


def _scaled(dim: Dim, factor: int) -> Size:
    if (factor * next(iter(dim.terms.values()))).bit_length() > limits.INTEGER_BITS:
        raise LimitError(f"a coefficient passes {limits.INTEGER_BITS} bits")
    scaled = {monomial: c * factor for monomial, c in dim.terms.items()}
    return dim.table.polynomial(scaled, dim.const * factor)


def _multiply(a: Dim, b: Dim) -> Size:
    if a.table is not b.table:
        return product(mixing.in_one_table((a, b)))
    if len(a.terms) * len(b.terms) > limits.PRODUCT_TERMS:
        raise LimitError(f"a product expands into more than {limits.PRODUCT_TERMS} terms")
    terms: dict[Monomial, int] = {}
    for left, p in all_terms(a).items():
        for right, q in all_terms(b).items():
            monomial = tuple(sorted(left + right, key=by_serial))
            terms[monomial] = terms.get(monomial, 0) + p * q
    if max(map(len, terms)) > limits.FORMULA_SIZE:
        raise LimitError(f"a product has more than {limits.FORMULA_SIZE} factors")
    return from_terms(a.table, terms)


def as_size(value: Any) -> Size:
    """Turn numpy's integers into Python's, which do not overflow."""
    return value if isinstance(value, Dim) else int(value.__index__())


def same(a: object, b: object) -> bool:
    """Whether two sizes or tests are written alike. False proves nothing."""
    return a is b or (not isinstance(a, Term) and not isinstance(b, Term) and a == b)


def symbols_of(formula: object) -> tuple[Symbol, ...]:
    return formula.symbols if isinstance(formula, Term) else ()


def is_on_inputs(formula: object) -> bool:
    """Whether it has no symbols but those of the inputs' sizes."""
    return all(symbol.kind is Kind.INPUT for symbol in symbols_of(formula))


def divisors_of(formula: object) -> frozenset[Dim]:
    """The divisors in a formula that are no numbers, and so may be 0."""
    if not isinstance(formula, Term) or isinstance(formula, Symbol):
        return frozenset()
    found: frozenset[Dim] | None = formula.table.cache.get((divisors_of, formula))
    if found is None:
        own = formula.bottom if isinstance(formula, Quotient) else None
        found = frozenset([own] if isinstance(own, Dim) else ()).union(
            *map(divisors_of, parts_of(formula))
        )
        formula.table.cache[divisors_of, formula] = found
    return found


def parts_of(term: Term) -> Iterable[Term | int]:
    if isinstance(term, Dim):
        return (atom for monomial in term.terms for atom in monomial)
    if isinstance(term, Quotient):
        return term.top, term.bottom
    if isinstance(term, Choice):
        return term.test, term.yes, term.no
    if isinstance(term, Extremum | Junction):
        return term.args if isinstance(term, Extremum) else term.parts
    assert isinstance(term, Compare)
    return (term.dim,)


def bare_symbol(size: object) -> Symbol | None:
    return size.atom if isinstance(size, Dim) and isinstance(size.atom, Symbol) else None


def lone_atom(dim: Dim) -> tuple[Atom | None, int]:
    """The atom and its coefficient, where `dim` is `coefficient * atom + constant`."""
    if len(dim.terms) == 1:
        ((monomial, coefficient),) = dim.terms.items()
        if len(monomial) == 1:
            return monomial[0], coefficient
    return None, 0


# These build on the classes above, whose operators call back into them.
from shapeinfer.dims import division, intervals, logic, mixing, printer, rewrite  # noqa: E402
