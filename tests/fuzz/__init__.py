"""A seeded, mutation-based fuzzer for detval's readers: `python -m tests.fuzz --help`."""
