"""Free the sizes that an export baked in. docs/dynamic.md tells how."""

from shapeinfer.rewrite.dynamic.choices import Remark
from shapeinfer.rewrite.dynamic.plan import Plan, planned
from shapeinfer.rewrite.dynamic.request import read_request

__all__ = ["Plan", "Remark", "planned", "read_request"]
