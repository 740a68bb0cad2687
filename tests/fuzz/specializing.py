"""Hold specialized graphs against their originals on onnxruntime, at open and at fixed sizes.

The long mode is `python -m tests.fuzz.specializing --graphs 5000`.
"""

import argparse
import itertools
import sys
from collections import Counter

import numpy as np
import onnx

import shapeinfer
from tests.fuzz.cases import feeds_at, generate
from tests.fuzz.stepwise import session

_FIXED_RUNS = 2


def compare(case, tally):
    """What is wrong with the case's specialized forms. `tally` counts what was compared."""
    model = _with_more_outputs(case)
    feeds = [feeds_at(model.graph.input, sizes) for sizes in case.runs]
    truths = [
        (*run, y) for *run, y in zip(case.runs, feeds, _runs(model, feeds)) if isinstance(y, list)
    ]
    if not truths:
        return
    tally["graphs"] += 1
    empty = sorted({symbol for sizes in case.runs for symbol, size in sizes.items() if not size})
    forms = [("open sizes", model, {"allow_empty": empty}, truths)]
    for truth in truths[-_FIXED_RUNS:]:
        forms.append((f"{truth[0]}", model, {"sizes": truth[0]}, [truth]))
    sizes, fed, expected = truths[-1]
    forms.append((f"stored inputs at {sizes}", _storing(model, fed), {}, [(sizes, {}, expected)]))
    for title, proto, options, runs in forms:
        try:
            written = shapeinfer.infer_shapes(proto, **options).specialize()
        except Exception as error:
            yield f"{title}: {error!r}"
            continue
        tally.update(before=len(proto.graph.node), after=len(written.graph.node))
        for (sizes, _, expected), found in zip(runs, _runs(written, [run[1] for run in runs])):
            tally["runs"] += 1
            if not _close(found, expected):
                text = onnx.printer.to_text(written)
                yield f"{title}, at {sizes}: {found} for {expected}\n{text}"
                break


def _with_more_outputs(case):
    """Every third tensor is an output, so that few nodes are dead and the others are free to go."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    last = model.graph.output[0].name
    names = [name for node in model.graph.node for name in node.output if name and name != last]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[::-3])
    return model


def _storing(model, feeds):
    """With its inputs stored, all of a graph is left to the folding of constants."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in feeds.items())
    del model.graph.input[:]
    return model


def _runs(model, feed_sets):
    """For each, the outputs or the error."""
    try:
        loaded = session(model)
    except Exception as error:
        return [error] * len(feed_sets)
    results = []
    for feeds in feed_sets:
        try:
            results.append(loaded.run(None, feeds))
        except Exception as error:
            results.append(error)
    return results


def _close(found, expected):
    if isinstance(expected, list):
        fits = isinstance(found, list) and len(found) == len(expected)
        return fits and all(map(_close, found, expected))
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return False
    if found.dtype.kind != "f":
        return np.array_equal(found, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.allclose(found, expected, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=5_000, help="how many to compare")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    args = parser.parse_args()
    tally = Counter()
    for seed in itertools.count(args.seed):
        print(f"seed {seed}, {tally['faults']} faults", end="\r", file=sys.stderr)
        case = generate(seed)
        if fault := next(compare(case, tally), None):
            tally["faults"] += 1
            print(f"seed {seed}: {fault}\n{case}\n", flush=True)
        if tally["graphs"] >= args.graphs:
            break
    print(", ".join(f"{count} {what}" for what, count in tally.items()))
    return int(tally["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
