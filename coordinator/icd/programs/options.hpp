#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clpool::icd {

/// Splits at blanks outside quotes, and drops the quotes.
std::vector<std::string> option_words(std::string_view options);
/// Throws `bad_input` for words that are not build options.
void check_options(const std::vector<std::string>& words);
/// What a link's options ask of each unit. They may loosen its arithmetic, but cannot change how its text was read.
std::vector<std::string> options_for_linked_units(const std::vector<std::string>& words);

}  // namespace clpool::icd
