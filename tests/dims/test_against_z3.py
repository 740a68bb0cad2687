"""z3 agrees with the normal form, the printer, the bounds and the solver's simplifier."""

import math
import os

import z3
from hypothesis import given, settings

from shapeinfer.dims import SymbolTable, bounds, parse
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from tests.dims.formulas import ANY, CONDITIONS, LINEAR, NAMES, counterexample, in_z3

quickly = settings(max_examples=int(os.environ.get("SHAPEINFER_ROUNDS", "120")))


def reader():
    table = SymbolTable()
    symbols = {name: table.symbol(name).dim for name in NAMES}
    return table, lambda text: parse(text, symbols.__getitem__)


def test_the_check_can_fail():
    assert counterexample(in_z3("a // 2 * 2") == in_z3("a")) is not None


@quickly
@given(ANY | CONDITIONS)
def test_the_normal_form_means_the_same(text):
    assert counterexample(in_z3(text) == in_z3(reader()[1](text))) is None


@quickly
@given(ANY | CONDITIONS)
def test_the_parser_reads_what_the_printer_writes(text):
    read = reader()[1]
    printed = str(read(text))
    assert counterexample(in_z3(printed) == in_z3(read(printed))) is None


@quickly
@given(ANY)
def test_a_formula_stays_within_its_bounds(text):
    low, high = bounds(reader()[1](text))
    above = low == -math.inf or in_z3(text) >= int(low)
    below = high == math.inf or in_z3(text) <= int(high)
    assert counterexample(z3.And(above, below)) is None


@quickly
@given(CONDITIONS, CONDITIONS, LINEAR | CONDITIONS)
def test_what_is_learnt_simplifies_soundly(first, second, text):
    table, read = reader()
    known = Knowledge(table, Smt())
    before = known.fork()
    premises = z3.And(in_z3(first), in_z3(second))
    if not (known.learn(read(first)) and known.learn(read(second))):
        assert counterexample(z3.Not(premises)) is None
        return
    assert counterexample(in_z3(text) == in_z3(known.present(read(text))), premises) is None
    gained = z3.And(*map(in_z3, known.gained_over(before)))
    assert counterexample(gained == premises) is None
