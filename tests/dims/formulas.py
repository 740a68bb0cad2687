"""Random formulas as text, and their meaning in z3, built with none of our code."""

import ast
import operator
from functools import reduce

import z3
from hypothesis import strategies as st

NAMES = ("a", "b")
_SMALL = st.integers(-4, 9).map(lambda n: f"({n})")
_DIVISORS = st.sampled_from([2, 3, 4, 8, -2, -3])


def comparisons(sizes):
    relations = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
    return st.builds("({} {} {})".format, sizes, relations, sizes)


def _grown(sizes):
    return st.one_of(
        st.builds("({} {} {})".format, sizes, st.sampled_from("+-"), sizes),
        st.builds("({} * {})".format, _SMALL, sizes),
        st.builds("({} {} ({}))".format, sizes, st.sampled_from(["//", "%"]), _DIVISORS),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), sizes, sizes),
        st.builds("({} if {} else {})".format, sizes, comparisons(sizes), sizes),
    )


def _with_products(sizes):
    return st.one_of(
        _grown(sizes),
        st.builds("({} * {})".format, sizes, sizes),
        st.builds("({} {} max({}, 1))".format, sizes, st.sampled_from(["//", "%"]), sizes),
    )


_LEAVES = st.one_of(st.sampled_from(NAMES), st.sampled_from(NAMES), _SMALL)
LINEAR = st.recursive(_LEAVES, _grown, max_leaves=7)
ANY = st.recursive(_LEAVES, _with_products, max_leaves=7)
CONDITIONS = st.recursive(
    comparisons(LINEAR),
    lambda tests: (
        st.builds("({} {} {})".format, tests, st.sampled_from(["and", "or"]), tests)
        | st.builds("(not {})".format, tests)
    ),
    max_leaves=2,
)


def _floor(top, bottom):
    return z3.If(bottom > 0, top / bottom, -top / -bottom)


_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: _floor,
    ast.Mod: lambda top, bottom: top - bottom * _floor(top, bottom),
    ast.USub: operator.neg,
    ast.Not: z3.Not,
    ast.And: z3.And,
    ast.Or: z3.Or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def in_z3(formula):
    def read(node):
        match node:
            case ast.Constant(value):
                return z3.BoolVal(value) if isinstance(value, bool) else z3.IntVal(value)
            case ast.Name(name):
                return z3.Int(name)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _OPERATORS[type(op)](read(left), read(right))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](read(operand))
            case ast.BoolOp(op, parts):
                return _OPERATORS[type(op)](*map(read, parts))
            case ast.IfExp(test, yes, no):
                return z3.If(read(test), read(yes), read(no))
            case ast.Call(ast.Name(name), args):
                wins = operator.gt if name == "max" else operator.lt
                return reduce(lambda x, y: z3.If(wins(x, y), x, y), map(read, args))
        raise AssertionError(ast.dump(node))

    return read(ast.parse(str(formula), mode="eval").body)


def counterexample(claim, *premises):
    """Sizes from 0 that meet the premises and break the claim, if z3 finds any."""
    solver = z3.Solver()
    solver.set(rlimit=2_000_000)
    solver.add(*(z3.Int(name) >= 0 for name in NAMES), *premises, z3.Not(claim))
    return solver.model() if solver.check() == z3.sat else None
