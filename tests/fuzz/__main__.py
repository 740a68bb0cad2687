"""The long mode: `python -m tests.fuzz --graphs 20000`. Prints each fault, reduced."""

import argparse
import itertools
import sys
from collections import Counter

from tests.fuzz.cases import generate
from tests.fuzz.judge import judge, reduce


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=20_000, help="how many to compare")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    args = parser.parse_args()
    total = Counter()
    for seed in itertools.count(args.seed):
        # If onnxruntime crashes, this line is what tells on which graph.
        print(f"seed {seed}, {total['faults']} faults", end="\r", file=sys.stderr)
        case = generate(seed)
        fault, runs, tensors, resolved, unproven, failures = judge(case)
        total.update(graphs=int(runs > 0), runs=runs, tensors=tensors, resolved=resolved)
        total.update(unproven=int(unproven), failures=failures)
        total.update(unloadable=int(not runs), faults=int(fault is not None))
        if fault:
            small = reduce(case, fault)
            print(f"seed {seed}: {fault.kind}: {judge(small).fault.message}\n{small}\n", flush=True)
        if total["graphs"] >= args.graphs:
            break
    print(", ".join(f"{count} {what}" for what, count in total.items()))
    return int(total["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
