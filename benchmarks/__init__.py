"""Times detval beside its peers and checks it against the oracles: `python -m benchmarks -h`."""
