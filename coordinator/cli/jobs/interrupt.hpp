#pragma once

namespace clpool::cli {

/// From now on Ctrl-C and SIGTERM end the program, even if it was started with them ignored.
void end_on_interrupt();

/// While one lives, the first interrupt only makes `check_interrupt` throw, so that unfinished files are cleared away.
/// The signal takes its course when this goes.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();
};

bool interrupted();
/// Throws `cancelled` after an interrupt.
void check_interrupt();

}  // namespace clpool::cli
