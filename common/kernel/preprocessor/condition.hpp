#pragma once

#include "common/kernel/preprocessor/macros.hpp"

namespace clpool::preprocessor {

/// In this order, `min` is "and" and `max` is "or".
enum class Truth { no, maybe, yes };

inline Truth opposite(Truth truth) { return truth == Truth::no ? Truth::yes : truth == Truth::yes ? Truth::no : truth; }

/// Of an `#if`. It is `maybe` if it depends on the device, or is not plain integer arithmetic.
Truth truth_of(std::string_view condition, Macros& macros);

}  // namespace clpool::preprocessor
