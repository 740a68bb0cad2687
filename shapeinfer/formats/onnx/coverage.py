"""Which ONNX ops have rules. Run it with the path of docs/operators.md to renew that page."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

import onnx
from onnx.defs import OpSchema

from shapeinfer.formats.onnx.table import ADAPTERS, find_adapter, load_all

_CONTRIB = "com.microsoft", "org.pytorch.aten"
_GENERATED = "<!-- What follows is generated from the op table. -->\n"


def _without_adapter() -> list[OpSchema]:
    load_all()
    return [
        schema
        for schema in onnx.defs.get_all_schemas_with_history()
        if not find_adapter(schema.domain, schema.name, schema.since_version)
    ]


def _has_body(schema: OpSchema) -> bool:
    return bool(schema.has_function)  # type: ignore[attr-defined]


def without_rules() -> list[tuple[str, str, int]]:
    """The domain, name and version of each schema that has no adapter and no function body."""
    return sorted(
        (s.domain, s.name, s.since_version) for s in _without_adapter() if not _has_body(s)
    )


def op_lists() -> str:
    """A Markdown section for each domain."""
    standard = {schema.domain for schema in onnx.defs.get_all_schemas_with_history()}
    by_body = {(s.domain, s.name) for s in _without_adapter() if _has_body(s)}
    sections = []
    for domain in [*sorted(standard), *_CONTRIB]:
        ops = sorted(op for op in {*ADAPTERS, *by_body} if op[0] == domain)
        names = ", ".join(f"`{op[1]}`" + "†" * (op in by_body) for op in ops)
        sections.append(f"### {domain or 'ai.onnx'} ({len(ops)})\n\n{textwrap.fill(names, 100)}\n")
    if by_body:
        sections.append("† Inferred through the function body of its schema.\n")
    return "\n".join(sections)


def renewed(page: str) -> str:
    """The page with today's op lists at its end."""
    return f"{page.partition(_GENERATED)[0]}{_GENERATED}\n{op_lists()}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(renewed(path.read_text("utf-8")), "utf-8")
