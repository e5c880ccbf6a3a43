import sys

from detval.cli import main

sys.exit(main())
