// `clpool map`: one kernel or job file, over many files or rows.

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/batch/map_run.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/words.hpp"
#include "coordinator/cli/trace/traced.hpp"

namespace clpool::cli {
namespace {

struct MapLine : JobLine {
  std::string each;
  std::string rows;
  std::string manifest;
  bool split = false;  ///< It changes nothing.
};

/// Takes the files that a shell has listed out of the line's arguments.
ItemSources take_item_sources(MapLine& line) {
  if (line.each.empty() && line.rows.empty())
    fail(ErrorKind::usage, "map needs --each NAME=FILES, --rows FILE.csv or both");
  ItemSources sources{.buffer = line.each.substr(0, line.each.find('=')), .csv = line.rows};
  if (line.each.empty()) return sources;

  const auto listed = std::ranges::stable_partition(line.arguments, [](const std::string& word) {
    return word.find('=') != std::string::npos && is_identifier(word.substr(0, word.find('=')));
  });
  std::vector<std::string> patterns(listed.begin(), listed.end());
  line.arguments.erase(listed.begin(), listed.end());
  if (sources.buffer != line.each) patterns.insert(patterns.begin(), line.each.substr(sources.buffer.size() + 1));
  if (patterns.empty() || !is_identifier(sources.buffer)) {
    fail(ErrorKind::usage, "--each takes a buffer's name and its files, as in --each src photos/*.png");
  }
  for (const auto& pattern : patterns) std::ranges::move(matching_files(pattern), std::back_inserter(sources.files));
  return sources;
}

void map_job(MapLine& line) {
  continue_traced(line.trace);
  const auto start = Clock::now();
  end_on_interrupt();
  const auto options = line.options();
  const auto sources = take_item_sources(line);
  const auto pattern = line.settings();
  const Batch batch(line.load(), pattern, sources);
  const auto manifest =
      line.manifest.empty() ? batch.output_folder() / "manifest.jsonl" : std::filesystem::path(line.manifest);
  const auto result = run_items(batch, options, manifest);

  const auto time = Clock::now() - start;
  const auto items = batch.items().size();
  if (line.json) {
    print_json(
        {.kernels = result.kernels,
         .workers = result.workers,
         .traffic = result.traffic,
         .time = time,
         .counts = {{"items", items}, {"done", result.done}, {"skipped", result.skipped}, {"failed", result.failed}}});
  } else {
    fmt::print(stderr, "{} done, {} up to date and {} failed, in {:.1f} s.\n", result.done, result.skipped,
               result.failed, std::chrono::duration<double>(time).count());
  }
  if (result.overwritten > 0) {
    fail(ErrorKind::io,
         "another batch has meanwhile replaced the outputs of {} of {} items; run this one again, or give each its own "
         "--out",
         result.overwritten, items);
  }
  if (!result.sets_failed_aside()) {
    fail(ErrorKind::bad_input, "{0} of {0} items failed, so any old outputs were left as they are", items);
  }
  if (result.failed > 0) {
    fail(ErrorKind::bad_input, "{} of {} items failed; {} lists them, and their old outputs now end in .stale",
         result.failed, items, printable(manifest.string()));
  }
}

}  // namespace

void add_map(Command& root) {
  const auto line = std::make_shared<MapLine>();
  auto command = root.add("map", "Run a kernel or a job file over many files, or over the rows of a CSV file");
  line->declare(command);
  command
      .option("--each", line->each, "NAME FILE...|NAME=GLOB", "One item for each file, which that buffer is read from")
      .option("--rows", line->rows, "FILE.csv", "One item for each row; the header names the arguments")
      .option("--manifest", line->manifest, "FILE", "By default manifest.jsonl, among the outputs")
      .flag("--split", line->split, "Accepted as for run; a batch always uses every device that fits")
      .footer(
          "Outputs, arguments and the grid may hold {stem}, {name}, {parent}, {index} and {COLUMN}. A rerun does only\n"
          "what is missing or changed.\n\nExample:\n"
          "  clpool map blur --global @src radius=2 --each src photos/*.png --out 'dst=blurred/{stem}.png'")
      .action([line] { map_job(*line); });
}

}  // namespace clpool::cli
