// Found on the include path: see build-system.requires in pyproject.toml.
#include "simdjson.cpp"
