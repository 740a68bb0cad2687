"""The z3 tier. Every query has an `rlimit`, so answers do not depend on the machine's speed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Symbol, Test
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.to_smt import SmtScript, smt_name

_COST_OF_A_QUERY = 500


class Smt:
    """One inference's use of z3. An answer of None means "unknown"."""

    def __init__(self) -> None:
        self.spent = 0
        self.queries = 0
        self._last_proof = 0  # what had been spent by then
        self._overhead = 0  # what the running z3's own count leaves out
        self._solver: Any = None
        self._answers: dict[str, bool | None] = {}

    @property
    def exhausted(self) -> bool:
        return self.spent >= limits.Z3_TOTAL

    @property
    def in_vain(self) -> int:
        return self.spent - self._last_proof

    def release(self) -> None:
        """Give back z3's memory. A later query starts it anew."""
        self._solver, self._overhead = None, self.spent

    def refutes(self, tests: Iterable[Test], ranges: Ranges) -> bool:
        """Whether it is proven that the tests cannot all hold."""
        if self.exhausted:
            return False
        text = str(_script(tests, ranges, linear=True))
        self._overhead += len(text)  # writing it takes time even where the answer is known
        self.spent += len(text)
        if text not in self._answers:
            self._answers[text] = self._check(text)[0]
        if self._answers[text] is False:
            self._last_proof = self.spent
        return self._answers[text] is False

    def can_hold(self, tests: Iterable[Test], ranges: Ranges) -> bool | None:
        """With products taken as they are, which is slower than `refutes`."""
        return self._check(str(_script(tests, ranges, linear=False)))[0]

    def example(
        self, tests: Iterable[Test], symbols: Sequence[Symbol], ranges: Ranges
    ) -> dict[Symbol, int] | None:
        """Sizes at which all the tests hold, if z3 finds any."""
        script = _script(tests, ranges, linear=False)
        for symbol in symbols:
            script.text(symbol)
        model = self._check(str(script), want_model=True)[1]
        if model is None:
            return None
        found = {d.name(): model[d] for d in model.decls()}
        values = {s: found.get(smt_name(s)) for s in symbols}
        free = {s: int(max(ranges.of(s.dim)[0], min(ranges.of(s.dim)[1], 0))) for s in symbols}
        return {s: free[s] if v is None else v.as_long() for s, v in values.items()}

    def _check(self, text: str, want_model: bool = False) -> tuple[bool | None, Any]:
        if self.exhausted:
            return None, None
        import z3

        if self._solver is None:
            self._solver = z3.SimpleSolver(ctx=z3.Context())
            self._solver.set(rlimit=limits.Z3_QUERY, ctrl_c=False)
        solver = self._solver
        self.queries += 1
        self._overhead += _COST_OF_A_QUERY + len(text)
        assertions = z3.parse_smt2_string(text, ctx=solver.ctx)
        solver.push()
        try:
            solver.add(assertions)
            answer = solver.check()
            model = solver.model() if want_model and answer == z3.sat else None
            self.spent = solver.statistics().get_key_value("rlimit count") + self._overhead
        except z3.Z3Exception:  # it can pass its rlimit outside `check` too
            return None, None
        finally:
            solver.pop()
        return (None if answer == z3.unknown else answer == z3.sat), model


def _script(tests: Iterable[Test], ranges: Ranges, linear: bool) -> SmtScript:
    script = SmtScript(ranges, linear)
    for test in tests:
        script.add(test)
    return script
