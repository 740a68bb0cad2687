"""Hold specialized graphs against their originals on onnxruntime, at open and at fixed sizes.

The long mode is `python -m tests.fuzz.specializing --graphs 5000`.
"""

import sys
import threading
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

import shapeinfer
from tests.deploying.running import op_types
from tests.fuzz.campaign import campaign
from tests.fuzz.cases import feeds_at
from tests.fuzz.stepwise import session

_FIXED_RUNS = 2
_LONGEST_RUN = 5  # seconds
_NO_FAULT_OF_THE_GRAPH = ("terminate flag", "Only N can be zero")


class Run(NamedTuple):
    sizes: dict[str, int]
    feeds: dict[str, np.ndarray]
    outputs: list | Exception  # of the original


def compare(case, tally):
    """What is wrong with the case's specialized forms. `tally` counts what was compared."""
    model = _with_more_outputs(case)
    # A window that does not fit can crash onnxruntime.
    has_windows = any("Pool" in kind or "Conv" in kind for kind in op_types(model))
    sizes = [*case.runs, *(() if has_windows else case.failed)]
    tried = [(each, feeds_at(model.graph.input, each, v)) for v in (1, 0) for each in sizes]
    runs = [Run(*run, y) for run, y in zip(tried, _runs(model, [feeds for _, feeds in tried]))]
    # At the sizes that failed, a run that ends well is one that onnxruntime merely tolerates.
    runs = [run for run in runs if run.sizes in case.runs or not isinstance(run.outputs, list)]
    runs = [run for run in runs if not _is_beyond_the_runtime(run.outputs)]
    if not (good := [run for run in runs if isinstance(run.outputs, list)]):
        return
    tally["graphs"] += 1
    empty = sorted({symbol for each in sizes for symbol, size in each.items() if not size})
    forms = [("open sizes", model, {"allow_empty": empty}, runs)]
    for fixed in good[-_FIXED_RUNS:]:
        alike = [run for run in runs if run.sizes == fixed.sizes]
        forms.append((f"{fixed.sizes}", model, {"sizes": fixed.sizes}, alike))
    last = good[-1]
    forms.append(("stored inputs", _storing(model, last.feeds), {}, [last._replace(feeds={})]))
    if (flag := last.feeds.get("flag")) is not None:
        alike = [run for run in runs if run.feeds["flag"] == flag]
        alike = [r._replace(feeds={n: x for n, x in r.feeds.items() if n != "flag"}) for r in alike]
        forms.append(("given flag", model, {"allow_empty": empty, "values": {"flag": flag}}, alike))
    for title, proto, options, own in forms:
        try:
            special = shapeinfer.infer_shapes(proto, **options).specialization()
        except Exception as error:
            yield f"{title}: {error!r}"
            continue
        tally.update(before=len(proto.graph.node), after=len(special.model.graph.node))
        if fault := _difference(special, own, tally):
            yield f"{title}, {fault}\n{onnx.printer.to_text(special.model)}"


def _is_beyond_the_runtime(outputs):
    return isinstance(outputs, Exception) and any(x in str(outputs) for x in _NO_FAULT_OF_THE_GRAPH)


def _difference(special, runs, tally):
    """Where the original fails, the new model fails too or says that it may not."""
    for run, found in zip(runs, _runs(special.model, [run.feeds for run in runs])):
        if isinstance(run.outputs, list):
            tally["runs"] += 1
            is_right = _close(found, run.outputs) or _is_a_known_limit(special, found, run.outputs)
        else:
            tally["failing runs"] += 1
            is_right = isinstance(found, Exception) or _may_run(special, run.sizes)
        if not is_right:
            if isinstance(found, list) and isinstance(run.outputs, list):
                ports = zip(special.model.graph.output, found, run.outputs)
                found = [(port.name, a, b) for port, a, b in ports if not _close(a, b)][:1]
                return f"at {run.sizes}, (output, found, expected) = {found}"
            return f"at {run.sizes}: {found} for {run.outputs}"
    return None


def _may_run(special, sizes):
    """Also where onnxruntime tolerates sizes that the new model still rules out."""
    if special.unenforced or special.unchecked:
        return True
    empty = [symbol for symbol, size in sizes.items() if not size]
    if empty and "Loop" in op_types(special.model):  # no trip, and now a rank for what it stacks
        return True
    left = shapeinfer.infer_shapes(special.model).symbols
    given = {symbol: size for symbol, size in sizes.items() if symbol in left}
    return bool(shapeinfer.infer_shapes(special.model, sizes=given).conflicts)


def _is_a_known_limit(special, found, expected):
    """The two ways in which onnxruntime reads written sizes, of which docs/deploying.md tells."""
    kinds = op_types(special.model)
    if isinstance(found, Exception):
        return "Resize" in kinds and any(
            x in str(found) for x in ("pre-allocated", "ShapeInference")
        )
    pairs = zip(found, expected)
    return "Loop" in kinds and all(_close(a, b) or np.size(a) == np.size(b) == 0 for a, b in pairs)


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
    return [_run(loaded, feeds) for feeds in feed_sets]


def _run(loaded, feeds):
    """Other values than a graph was built on can make a loop endless."""
    options = onnxruntime.RunOptions()
    timer = threading.Timer(_LONGEST_RUN, setattr, (options, "terminate", True))
    timer.start()
    try:
        return loaded.run(None, feeds, options)
    except Exception as error:
        return error
    finally:
        timer.cancel()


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


def fault_of(case, tally):
    fault = next(compare(case, tally), None)
    return fault and f"{fault}\n{case}"


if __name__ == "__main__":
    sys.exit(campaign(__doc__, 5_000, fault_of))
