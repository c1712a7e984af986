#pragma once

// The words that the command line and job files share.

#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

bool is_identifier(std::string_view word);
/// Whole numbers between separators, or nothing if `text` is anything else.
std::optional<Shape> parse_sizes(std::string_view text, char separator);

/// True for "zeros:..." and for an array file's name.
bool is_buffer_content(const std::string& text);
/// A relative path starts from `folder`.
Job::Buffer parse_buffer(const Job::Named& given, const std::filesystem::path& folder);

/// A filter, an addressing mode and perhaps "normalized", with commas between.
Sampler parse_sampler(const std::string& text);
/// `what` names the option or key.
F64 parse_f64(const std::string& text, std::string_view what);

/// "NAME", "FILE.cl" or "FILE.cl:NAME". `options` are the compiler's.
KernelRef parse_kernel(const std::string& word, const std::filesystem::path& folder,
                       const std::vector<std::string>& options);
bool names_source(const std::string& word);

}  // namespace clpool::cli
