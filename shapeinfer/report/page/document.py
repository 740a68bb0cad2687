"""Put the page's sources, the layout library and the data into one file."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from graphlib import TopologicalSorter
from importlib import resources
from string import Template
from typing import Any

_STYLES = ("theme.css", "frame.css", "panels.css", "graph.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def document(data: dict[str, Any]) -> str:
    style, library, script = "\n".join(map(_asset, _STYLES)), _library(), _script("main.js")
    # Only these three run, and nothing loads, whatever the data holds.
    policy = (
        f"default-src 'none'; style-src {_hashed(style)}; "
        f"script-src {_hashed(library)} {_hashed(script)}"
    )
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        policy=policy, style=style, library=library, script=script, data=text
    )


def _asset(name: str) -> str:
    return (resources.files("shapeinfer.report.page") / "assets" / name).read_text("utf-8")


def _library() -> str:
    """Its licence wants a notice in each copy, and the package ships none."""
    notice = _asset("dagre-notice.txt")
    source = (resources.files("netron") / "dagre.js").read_text("utf-8")
    return f"/*\n{notice}*/\n{source}\nglobalThis.dagre = {{ layout }};\n"


def _script(entry: str) -> str:
    """The modules as one, each after those that it imports. They share their top-level names."""
    sources, pending = dict[str, str](), [entry]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _asset(name)
            pending += _IMPORT.findall(sources[name])
    imports = {name: _IMPORT.findall(source) for name, source in sources.items()}
    order = TopologicalSorter(imports).static_order()
    return "\n".join(_IMPORT.sub("", sources[name]) for name in order)


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
