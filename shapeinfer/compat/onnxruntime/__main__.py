"""`python -m shapeinfer.compat.onnxruntime`, with the flags of `symbolic_shape_infer`."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import ModelProto

from shapeinfer.compat.onnxruntime.inference import INT_MAX, SymbolicShapeInference
from shapeinfer.errors import OptionError, ShapeInferError, WriteError
from shapeinfer.formats.atomic import writing
from shapeinfer.formats.files import load
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.arrays import tensor_of
from shapeinfer.formats.onnx.folders import Folder, real
from shapeinfer.formats.onnx.reader import OnnxSource
from shapeinfer.formats.onnx.saving import save
from shapeinfer.formats.onnx.tensors import constant_of, external_file
from shapeinfer.words import plain

_NO_LOCATION = "./"
_MOST_INLINED = 2**31 - 2**26  # protobuf's limit, less room for the graph


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s", level="DEBUG" if args.verbose > 2 else "WARNING")
    try:
        source = load(args.input).source
        if not isinstance(source, OnnxSource):
            raise OptionError(f"{args.input} is no ONNX model")
        options = args.int_max, args.auto_merge, args.guess_output_rank, args.verbose
        model = SymbolicShapeInference(*options).annotated(source.model, source.folder)
        if args.output and model is not None:
            _write(model, source.folder, args)
    except ShapeInferError as error:
        print(*map(plain, f"shapeinfer: {error}".splitlines()), sep="\n", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m shapeinfer.compat.onnxruntime",
        description="Write each tensor's formula into an ONNX model.",
    )
    add = parser.add_argument
    add("--input", required=True, help="the model to read")
    add("--output", help="the model to write")
    add("--auto_merge", action="store_true", help="no effect: dims merge where that is proven")
    add("--int_max", type=int, default=INT_MAX, help="assume that no input dim exceeds this")
    add("--guess_output_rank", action="store_true", help="go on past ops that have no rule")
    add("--verbose", type=int, default=0, help="1 lists what is unresolved, 3 the whole report")
    add("--save_as_external_data", action="store_true", help="write the weights beside the model")
    add("--all_tensors_to_one_file", action="store_true", help="into one file, not one each")
    add("--external_data_location", default=_NO_LOCATION, help="that file (default: OUTPUT.data)")
    add("--external_data_size_threshold", type=int, default=1024, help="from this many bytes")
    return parser


def _write(model: ModelProto, folder: Folder | None, args: argparse.Namespace) -> None:
    """As the original does, hold the weights in the model unless asked not to, if they fit."""
    path = Path(args.output)
    external = protos.external_tensors(model)
    present = [(tensor, file) for tensor in external if (file := external_file(tensor, folder))]
    files = {file for _, file in present}
    if real(path) in files:
        raise WriteError(f"cannot write {path}: it holds the model's weights")
    if args.save_as_external_data or sum(file.stat().st_size for file in files) < _MOST_INLINED:
        for tensor, _ in present:
            if (array := constant_of(tensor, folder).load()) is not None:
                tensor.CopyFrom(tensor_of(array, tensor.name))
    if args.save_as_external_data:
        with writing(path):
            _write_weights(model, path, args)
        folder = None  # they lie where they should
    save(model, folder, path)


def _write_weights(model: ModelProto, path: Path, args: argparse.Namespace) -> None:
    """onnx appends to a file that exists, so a model that reads it stays whole."""
    location = args.external_data_location
    location = f"{path.name}.data" if location == _NO_LOCATION else location
    if real(path.parent / location) in (real(path), real(Path(args.input))):
        raise WriteError(f"cannot write the weights to {location}: that is a model")
    try:
        onnx.external_data_helper.convert_model_to_external_data(
            model, args.all_tensors_to_one_file, location, args.external_data_size_threshold
        )
        onnx.external_data_helper.write_external_data_tensors(model, str(path.parent))
    except (ValueError, onnx.checker.ValidationError) as error:
        raise WriteError(f"cannot write the weights of {path}: {error}") from None


if __name__ == "__main__":
    sys.exit(main())
