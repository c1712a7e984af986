#pragma once

#include <clpool/clpool.hpp>
#include <numeric>
#include <vector>

#include "tests/support/catch.hpp"

namespace clpool::testing {

/// Kernels for the tests, beside the shipped ones.
const Source& test_source();
/// One private daemon for the whole program.
const Pool& test_pool();

struct Fixture {
  Session session = test_pool().connect();

  Kernel kernel(const std::string& name) const { return session.kernel(test_source(), name); }
  Report run(List& list) const { return session.submit(list).get(); }
  Report run(List&& list) const { return run(list); }

  template <class T>
  std::vector<T> contents(const Buffer<T>& buffer) const {
    std::vector<T> values(buffer.size());
    run(session.list().read(buffer, values));
    return values;
  }
};

template <class T>
std::vector<T> counting(std::size_t count, T first = 1) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace clpool::testing
