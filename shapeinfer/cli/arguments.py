"""The command line: which subcommand, and the options of the inference that they all share."""

from __future__ import annotations

import argparse
import difflib
import importlib
import os
import runpy
import traceback
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NoReturn, TypeVar

import shapeinfer
from shapeinfer import api
from shapeinfer.api.result import Result
from shapeinfer.errors import OptionError
from shapeinfer.options import Options, parse_dims

_Value = TypeVar("_Value")
_SUMMARY = "Print the formula of every tensor, the input sizes that work, and what is unresolved."
_SUBCOMMANDS = {
    "why": "Show how each dim of a tensor comes about.",
    "validate": "Run the model at several sizes, and compare every tensor with the facts.",
    "lower": "Print the graph in primitives, with a full fact on every edge.",
    "specialize": "Write the smallest ONNX model that computes the same.",
    "dynamic": "Write an ONNX model in which the sizes that an export baked in are free.",
    "cost": "Print compute and memory as formulas, and the largest size that fits.",
    "view": "Write one HTML page that shows the model with its formulas.",
}
_REPEATED = (
    ("--input", "NAME=DIMS", "replace an input's dims: x=batch,3,?,224 or x=1x3x224x224"),
    ("--output", "NAME=DIMS", "state the dims of a computed tensor; they flow backwards"),
    ("--set", "SYMBOL=INT", "fix a symbol"),
    ("--value", "INPUT=VALUE", "fix an input's value: use_cache=true, rate=16000 or size=[1,2]"),
    ("--assume", "CONDITION", "a condition on the input symbols, such as 'h %% 32 == 0'"),
    ("--allow-empty", "SYMBOL", "let a symbol be 0; all others are at least 1"),
    ("--plugin", "FILE", "run a Python file that declares custom ops"),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"shapeinfer {shapeinfer.__version__}")
        parser.exit()


def parse(argv: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    """The subcommand's module, which has `add_arguments` and `run`, and its arguments."""
    name = argv[0] if argv and argv[0] in _SUBCOMMANDS else ""
    others = "".join(f"\n  {command:12}{summary}" for command, summary in _SUBCOMMANDS.items())
    parser = _Parser(
        f"shapeinfer {name}".strip(),
        description=_SUBCOMMANDS.get(name, _SUMMARY),
        epilog=None if name else f"other commands (shapeinfer COMMAND --help):{others}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    kinds = "an ONNX file, a GraphDef or a SavedModel"
    parser.add_argument("model", metavar="MODEL", nargs=None if name else "+", help=kinds)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    group = parser.add_argument_group("inference (most options repeat)")
    for option, metavar, text in _REPEATED:
        group.add_argument(option, action="append", default=[], metavar=metavar, help=text)
    group.add_argument(
        "--freeze-initializers",
        action="store_true",
        help="treat initializers that are also inputs as constants",
    )
    group.add_argument("--signature", metavar="NAME", help="the signature of a SavedModel to read")
    command = importlib.import_module(f"shapeinfer.cli.{name or 'summary'}")
    command.add_arguments(parser)
    args, unknown = parser.parse_known_intermixed_args(argv[bool(name) :])
    for word in () if name else args.model:
        _refuse_a_command(word)
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return command, args


def _refuse_a_command(word: str) -> None:
    """One that is mistyped, or does not come first, would be taken for a model's path."""
    if word.isalpha() and not os.path.lexists(word):
        for meant in difflib.get_close_matches(word.lower(), _SUBCOMMANDS, 1, cutoff=0.7):
            raise OptionError(f"no file named {word!r}; did you mean `shapeinfer {meant} MODEL`?")


def infer(args: argparse.Namespace) -> Result:
    return api.infer(args.model, options(args))


def options(args: argparse.Namespace) -> Options:
    """The options of the inference, once the plugins have run."""
    for path in args.plugin:
        _run_plugin(path)
    return Options.checked(
        inputs=_pairs("--input NAME=DIMS", args.input, parse_dims),
        outputs=_pairs("--output NAME=DIMS", args.output, parse_dims),
        sizes=_pairs("--set SYMBOL=INT", args.set, int),
        assume=args.assume,
        allow_empty=args.allow_empty,
        freeze=args.freeze_initializers,
        values=_pairs("--value INPUT=VALUE", args.value, str),
        signature=args.signature,
    )


def _pairs(form: str, texts: list[str], convert: Callable[[str], _Value]) -> dict[str, _Value]:
    pairs: dict[str, _Value] = {}
    for text in texts:
        name, _, typed = (part.strip() for part in text.rpartition("="))
        try:
            value = convert(typed) if name else None
        except ValueError:
            value = None
        if value is None:
            raise OptionError(f"{text!r} does not have the form {form}")
        if pairs.setdefault(name, value) != value:
            raise OptionError(f"{form.split()[0]} gives {name!r} two different values")
    return pairs


def _run_plugin(path: str) -> None:
    try:
        runpy.run_path(path, run_name="shapeinfer_plugin")
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        where = f", line {frames[-1].lineno}" if frames else ""
        raise OptionError(f"plugin {path}{where}: {type(error).__name__}: {error}") from error
