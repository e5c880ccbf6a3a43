// The parts of simdjson that detval uses: its first pass, which finds the tokens and checks the
// UTF-8, and its string and number conversions. These lie below simdjson's stable interface, which
// is why pyproject.toml pins the version.
#pragma once
#include "simdjson.h"

// The reader is a tree of small functions, and keeps its cursor in registers only as one piece.
#undef CYTHON_INLINE
#define CYTHON_INLINE simdjson_really_inline

class Tokenizer {
public:
    // False when memory runs out.
    bool reserve(size_t length) noexcept {
        if (!parser) {
            return !simdjson::get_active_implementation()->create_dom_parser_implementation(
                length, 1, parser);
        }
        return parser->capacity() >= length || !parser->set_capacity(length);
    }
    // A simdjson error code. After success, two more tokens past `count` point at text[length].
    int tokenize(const uint8_t *text, size_t length) noexcept {
        return parser->stage1(text, length, simdjson::stage1_mode::regular);
    }
    const uint32_t *tokens() const noexcept { return parser->structural_indexes.get(); }
    size_t count() const noexcept { return parser->n_structural_indexes; }
    // Reads from just past an opening quote. Returns the output's end, or null for a bad escape.
    uint8_t *unescape(const uint8_t *text, uint8_t *output) const noexcept {
        return parser->parse_string(text, output, false);
    }

private:
    std::unique_ptr<simdjson::internal::dom_parser_implementation> parser;
};

static simdjson_never_inline bool parse_any_number(const uint8_t *text, double *number) noexcept {
    return !simdjson::builtin::numberparsing::parse_double(text).get(*number);
}

// The double nearest to digits * 10^power.
simdjson_really_inline bool round_decimal(uint64_t digits, int64_t power, double *number) noexcept {
    return simdjson::builtin::numberparsing::compute_float_64(power, digits, false, *number);
}

// A finite number in digits that read back exactly. Needs room for 24, and returns their end.
inline char *write_number(char *output, double number) noexcept {
    return simdjson::internal::to_chars(output, nullptr, number);
}
