#pragma once

#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// Reads a job file and the sources that it names, each of which also gets `compiler_options`.
Job read_job_file(const std::filesystem::path& path, const std::vector<std::string>& compiler_options);
/// The same from the file's text.
Job parse_job_file(std::string_view text, const std::filesystem::path& path,
                   const std::vector<std::string>& compiler_options);

}  // namespace clpool::cli
