"""`python -m shapeinfer`."""

import sys

from shapeinfer.cli import main

sys.exit(main())
