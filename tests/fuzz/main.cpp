// fuzz --list
// fuzz --target=NAME --seeds=FOLDER
// fuzz --target=NAME [--cpu-seconds=N] [libFuzzer's flags] FILE|FOLDER...
// fuzz                                  (without libFuzzer: replays all seeds and kept findings)
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "harness.hpp"

namespace fuzz {
namespace {

const Target* chosen = nullptr;
double cpu_seconds = 0;

/// libFuzzer passes over flags with two dashes.
std::optional<std::string> flag(const Names& arguments, std::string_view start) {
  for (const std::string& argument : arguments) {
    if (argument.starts_with(start)) return argument.substr(start.size());
  }
  return std::nullopt;
}

/// Loads the plugins, which libFuzzer must find in place to count their coverage.
void start(const Names& arguments) try {
  if (flag(arguments, "--list")) {
    for (const Target& target : targets()) std::puts(target.name.c_str());
    std::exit(0);
  }
  chosen = &target_named(flag(arguments, "--target=").value_or(""));
  if (const auto folder = flag(arguments, "--seeds=")) {
    make_folders(*folder);
    int number = 0;
    for (const Data& seed : chosen->seeds()) write_file(cat(*folder, "/seed-", number++), seed);
    std::exit(0);
  }
  cpu_seconds = std::stod(flag(arguments, "--cpu-seconds=").value_or("0"));
} catch (const Error& error) {
  std::fprintf(stderr, "fuzz: %s\n", error.what());
  std::exit(2);
}

/// libFuzzer's own limits count wall time, which says little on a busy machine.
bool accepts_in_time(const Target& target, Bytes input) {
  std::signal(SIGPROF, [](int) { finding("one input took over 10 s of CPU time"); });
  const itimerval limit{{}, {10, 0}};
  const itimerval none{};
  setitimer(ITIMER_PROF, &limit, nullptr);
  const bool accepted = accepts(target, input);
  setitimer(ITIMER_PROF, &none, nullptr);
  return accepted;
}

}  // namespace
}  // namespace fuzz

#ifdef WEIGHTMILL_LIBFUZZER

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  fuzz::start({*argv + 1, *argv + *argc});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::accepts_in_time(*fuzz::chosen, {data, size});
  const double used = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  // This signal asks libFuzzer to print its figures and end.
  if (fuzz::cpu_seconds > 0 && used >= fuzz::cpu_seconds) {
    std::fprintf(stderr, "stat::cpu_seconds: %.0f\n", used);
    fuzz::cpu_seconds = 0;
    std::raise(SIGUSR1);
  }
  return 0;
}

#else

namespace fuzz {
namespace {

void replay(const Target& target, const std::string& path) {
  if (is_folder(path)) {
    for (const std::string& name : list_folder(path)) replay(target, join_path(path, name));
    return;
  }
  std::fprintf(stderr, "%s\n", path.c_str());
  accepts_in_time(target, read_file(path));
}

/// Seeds that are refused would start the fuzzer at the surface.
void replay_all() {
  for (const Target& target : targets()) {
    const Seeds seeds = target.seeds();
    const auto taken = static_cast<std::size_t>(std::ranges::count_if(
        seeds, [&](const Data& seed) { return accepts_in_time(target, seed); }));
    std::fprintf(stderr, "%s takes %zu of %zu seeds\n", target.name.c_str(), taken, seeds.size());
    if (4 * taken < 3 * seeds.size()) finding("too many seeds are refused");
  }
  if (!is_folder(WEIGHTMILL_FINDINGS)) return;
  for (const std::string& name : list_folder(WEIGHTMILL_FINDINGS)) {
    replay(target_named(name), join_path(WEIGHTMILL_FINDINGS, name));
  }
}

}  // namespace
}  // namespace fuzz

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a finding, and should abort.
int main(int argc, char** argv) {
  const weightmill::Names arguments(argv + 1, argv + argc);
  if (arguments.empty()) {
    fuzz::replay_all();
    return 0;
  }
  fuzz::start(arguments);
  for (const std::string& path : arguments) {
    if (!path.starts_with('-')) fuzz::replay(*fuzz::chosen, path);
  }
  return 0;
}

#endif
