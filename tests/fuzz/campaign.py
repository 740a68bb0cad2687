"""The long mode of each fuzzer, as a command."""

import argparse
import itertools
import sys
from collections import Counter

from tests.fuzz.cases import generate


def campaign(description, graphs, fault_of):
    """The exit status. `fault_of(case, tally)` gives a text or None, and counts the "graphs"."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--graphs", type=int, default=graphs, help="how many to compare")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    args = parser.parse_args()
    tally = Counter(graphs=0, faults=0)
    for seed in itertools.count(args.seed):
        # If onnxruntime crashes, this line is what tells on which graph.
        print(f"seed {seed}, {tally['faults']} faults", end="\r", file=sys.stderr)
        if fault := fault_of(generate(seed), tally):
            tally["faults"] += 1
            print(f"seed {seed}: {fault}\n", flush=True)
        if tally["graphs"] >= args.graphs:
            break
    print(", ".join(f"{count} {what}" for what, count in tally.items()))
    return int(tally["faults"] > 0)
