"""The engine. Read `rule`, `table`, `value` and `backward`, in that order."""
