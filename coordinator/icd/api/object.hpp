#pragma once

#include <algorithm>
#include <memory>
#include <unordered_set>
#include <vector>

#include "coordinator/icd/api/entry.hpp"

namespace clpool::icd {

/// An object that the program counts references to. It lives on while other objects or commands need it. If it has
/// `on_release(last)`, that runs after each release, and may wait.
template <class Self, class Api, cl_int invalid>
class Object : public Api, public std::enable_shared_from_this<Self> {
 public:
  Object() { per_process<Alive>().insert(this); }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() { per_process<Alive>().erase(this); }

  /// The object behind a handle, which may be anything.
  static Self& from(Api* handle, cl_int otherwise = invalid) {
    if (per_process<Alive>().contains(handle)) return static_cast<Self&>(*handle);
    explain_unknown_handle();
    throw Status{otherwise};
  }

  /// Gives the program one more reference.
  Api* hand_out() {
    if (references_++ == 0) self_ = this->shared_from_this();
    return this;
  }

  static void retain(Api* handle) {
    if (!may_be_parents(handle)) from(handle).hand_out();
  }

  static void release(Api* handle) {
    if (may_be_parents(handle)) return;
    Self& object = from(handle);
    require(object.references_ > 0, invalid);
    const auto last = --object.references_ == 0 ? std::move(object.self_) : nullptr;
    if constexpr (requires { object.on_release(true); }) object.on_release(last != nullptr);
  }

  Info reference_count() const { return info<cl_uint>(std::max(references_, 1U)); }

 private:
  using Alive = std::unordered_set<const Api*>;

  /// A forked child runs its parent's destructors and exit handlers, whose releases must not fail.
  static bool may_be_parents(Api* handle) { return fork_depth() > 0 && !per_process<Alive>().contains(handle); }

  cl_uint references_ = 0;
  std::shared_ptr<Self> self_;
};

/// The program's callbacks for the end of an object. They run last first.
class Farewells {
 public:
  Farewells() = default;
  Farewells(const Farewells&) = delete;
  Farewells& operator=(const Farewells&) = delete;
  ~Farewells() { std::for_each(callbacks_.rbegin(), callbacks_.rend(), call_back); }

  template <class Api>
  void add(void(CL_CALLBACK* callback)(Api*, void*), Api* handle, void* data) {
    require(callback != nullptr, CL_INVALID_VALUE);
    callbacks_.emplace_back([=] { callback(handle, data); });
  }

 private:
  std::vector<std::function<void()>> callbacks_;
};

}  // namespace clpool::icd
