"""`python -m stepgrad` is the `stepgrad` command."""

from stepgrad.cli import main

raise SystemExit(main())
