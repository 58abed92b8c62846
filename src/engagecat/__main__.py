"""`python -m engagecat`."""

from engagecat.cli import main

raise SystemExit(main())
