"""The engine. Read `value`, `table`, `backward` and `rule`, in that order."""
