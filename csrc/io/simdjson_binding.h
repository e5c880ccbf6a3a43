// The parts of simdjson that detval uses: its check of UTF-8, and its conversions of the rarer
// strings and numbers. These lie below simdjson's stable interface, which is why pyproject.toml
// pins the version.
#pragma once

// They see only short pieces, so the portable implementation serves on every machine.
#define SIMDJSON_IMPLEMENTATION_FALLBACK 1
#define SIMDJSON_BUILTIN_IMPLEMENTATION fallback
#define SIMDJSON_IMPLEMENTATION_ARM64 0
#define SIMDJSON_IMPLEMENTATION_HASWELL 0
#define SIMDJSON_IMPLEMENTATION_ICELAKE 0
#define SIMDJSON_IMPLEMENTATION_LASX 0
#define SIMDJSON_IMPLEMENTATION_LSX 0
#define SIMDJSON_IMPLEMENTATION_PPC64 0
#define SIMDJSON_IMPLEMENTATION_RVV_VLS 0
#define SIMDJSON_IMPLEMENTATION_WESTMERE 0
#include "simdjson.h"

bool is_utf8(const uint8_t *text, size_t length) noexcept;

// Reads from just past an opening quote. Returns the output's end, or null for a bad escape.
uint8_t *unescape(const uint8_t *text, uint8_t *output) noexcept;

// False unless a finite number starts here, with white space or punctuation after it.
bool parse_any_number(const uint8_t *text, double *number) noexcept;

// The double nearest to digits * 10^power.
simdjson_really_inline bool round_decimal(uint64_t digits, int64_t power, double *number) noexcept {
    return simdjson::fallback::numberparsing::compute_float_64(power, digits, false, *number);
}

// A finite number in digits that read back exactly. Needs room for 40, as it writes past them,
// and returns their end.
inline char *write_number(char *output, double number) noexcept {
    return simdjson::internal::to_chars(output, nullptr, number);
}
