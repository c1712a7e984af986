#pragma once

// Waiting for a list with any Asio completion token. It needs standalone Asio, which the rest of the library does not.

#include <asio/associated_cancellation_slot.hpp>
#include <asio/async_result.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <clpool/future.hpp>
#include <exception>
#include <memory>

namespace clpool {

/// Completes with `(std::exception_ptr, Report)` on the handler's executor, so a coroutine gets the report or an Error.
/// Asio's terminal cancellation cancels the list.
template <asio::completion_token_for<void(std::exception_ptr, Report)> Token>
auto async_wait(Future future, Token&& token) {
  const auto start = [](auto handler, const Future& list) {
    auto slot = asio::get_associated_cancellation_slot(handler);
    if (slot.is_connected()) {
      slot.assign([list](asio::cancellation_type type) {
        if ((type & asio::cancellation_type::terminal) != asio::cancellation_type::none) list.cancel();
      });
    }
    // Shared, as a handler can only be moved and `then` copies its function.
    const auto waiter = std::make_shared<decltype(handler)>(std::move(handler));
    list.then([waiter, work = asio::make_work_guard(*waiter)](const Report& report) {
      asio::post(work.get_executor(), [handler = std::move(*waiter), report = report]() mutable {
        asio::get_associated_cancellation_slot(handler).clear();
        const auto failure = report.error ? std::make_exception_ptr(*report.error) : nullptr;
        std::move(handler)(failure, std::move(report));
      });
    });
  };
  return asio::async_initiate<Token, void(std::exception_ptr, Report)>(start, token, std::move(future));
}

}  // namespace clpool
