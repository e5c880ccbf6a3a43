#include "simdjson_binding.h"

// Found on the include path: see build-system.requires in pyproject.toml.
#include "simdjson.cpp"

bool is_utf8(const uint8_t *text, size_t length) noexcept {
    return simdjson::validate_utf8(reinterpret_cast<const char *>(text), length);
}

uint8_t *unescape(const uint8_t *text, uint8_t *output) noexcept {
    return simdjson::fallback::stringparsing::parse_string(text, output, false);
}

bool parse_any_number(const uint8_t *text, double *number) noexcept {
    return !simdjson::fallback::numberparsing::parse_double(text).get(*number);
}
