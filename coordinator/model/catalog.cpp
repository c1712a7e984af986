#include "coordinator/model/catalog.hpp"

#include "common/base/text.hpp"
#include "coordinator/model/from_wire.hpp"

namespace clpool {

void add_listing(Catalog& catalog, const std::string& node, const wire::KernelListing& listing) {
  if (!listing.damage().empty()) catalog.problems[node] = printable(listing.damage());
  for (const auto& entry : listing.entries()) {
    AllowedKernel kernel{.node = node,
                         .signature = from_wire(entry.kernel(), printable(entry.digest())),
                         .file = printable(entry.file()),
                         .author = printable(entry.author()),
                         .devices = {entry.devices().begin(), entry.devices().end()}};
    for (const auto& option : entry.options()) kernel.options.push_back(printable(option));
    for (const auto& problem : entry.problems()) kernel.problems.push_back(printable_lines(problem));
    catalog.kernels.push_back(std::move(kernel));
  }
}

}  // namespace clpool
