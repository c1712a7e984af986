#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace clpool::cli {

/// Rows of parameters under a header of their names.
struct Csv {
  struct Row {
    std::size_t line = 0;
    std::vector<std::string> cells;  ///< At least one for each column.
  };

  std::vector<std::string> columns;  ///< One with no name is empty in every row.
  std::vector<Row> rows;
};

/// Cells are parted by commas, semicolons or tabs, as the header shows, and may be quoted. Blank rows are skipped.
Csv read_csv(const std::filesystem::path& path);

}  // namespace clpool::cli
