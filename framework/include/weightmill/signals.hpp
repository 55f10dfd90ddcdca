// For a program that ends itself from a signal handler.
#pragma once

#pragma GCC visibility push(default)
namespace weightmill {

/// Removes the unfinished file that a conversion is writing, and is async-signal-safe. False if a
/// folder is being written, which only a cancelled conversion can remove.
bool abandon_outputs() noexcept;

}  // namespace weightmill
#pragma GCC visibility pop
