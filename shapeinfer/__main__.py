"""`python -m shapeinfer`."""

import sys

from shapeinfer.cli import command

sys.exit(command())
