#pragma once

#include <cstdio>
#include <set>
#include <string>

#include "coordinator/icd/api/lock.hpp"
#include "coordinator/icd/api/opencl.hpp"

namespace clpool::icd {

/// Tells the user what a status cannot: through the context's callback, or else on stderr.
class Reporter {
 public:
  using Callback = void(CL_CALLBACK*)(const char*, const void*, std::size_t, void*);

  Reporter() = default;
  Reporter(Callback callback, void* data) : callback_(callback), data_(data) {}

  void report(const std::string& message) const {
    if (callback_ == nullptr) {
      std::fprintf(stderr, "clpool: %s\n", message.c_str());
    } else {
      call_back([callback = callback_, data = data_, text = "clpool: " + message] {
        callback(text.c_str(), nullptr, 0, data);
      });
    }
  }

  void report_once(const std::string& subject, const std::string& message) {
    if (reported_.insert(subject).second) report(message);
  }

  /// Commands may outlast their context, and the callback's data does not.
  void forget_callback() { callback_ = nullptr; }

 private:
  Callback callback_ = nullptr;
  void* data_ = nullptr;
  std::set<std::string> reported_;
};

}  // namespace clpool::icd
