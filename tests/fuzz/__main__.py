"""The long mode: `python -m tests.fuzz --graphs 20000`. Prints each fault, reduced."""

import sys

from tests.fuzz.campaign import campaign
from tests.fuzz.judge import judge, reduce


def fault_of(case, tally):
    fault, runs, tensors, resolved, unproven, failures = judge(case)
    tally.update(graphs=int(runs > 0), runs=runs, tensors=tensors, resolved=resolved)
    tally.update(unproven=int(unproven), failures=failures, unloadable=int(not runs))
    if fault is None:
        return None
    small = reduce(case, fault)
    return f"{fault.kind}: {judge(small).fault.message}\n{small}"


if __name__ == "__main__":
    sys.exit(campaign(__doc__, 20_000, fault_of))
