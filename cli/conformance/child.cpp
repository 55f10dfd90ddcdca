#include "conformance/child.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>

#include "base/clock.hpp"

namespace weightmill::conformance {
namespace {

void store(std::string_view text, std::span<char> into) {
  into[text.copy(into.data(), into.size() - 1)] = '\0';
}

/// A stray write by the plugin may have taken the terminator.
std::string stored(std::span<const char> text) {
  return {text.data(), strnlen(text.data(), text.size())};
}

[[noreturn]] void fail_to_start() {
  fail(WM_ENVIRONMENT, "cannot start a process for the checks: ", std::strerror(errno));
}

[[noreturn]] void be_the_child(const std::function<void(Journal&)>& body, Journal& journal) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE}) std::signal(number, SIG_DFL);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a plugin prints is no part of the report.
  try {
    body(journal);
    journal.end(WM_OK, "");
  } catch (const Error& error) {
    journal.end(error.status(), error.what());
  } catch (const std::exception& error) {
    journal.end(WM_FAULT, cat("it threw an exception across the ABI: ", printable(error.what())));
  } catch (...) {
    journal.end(WM_FAULT, "it threw an exception across the ABI");
  }
  _exit(0);
}

class Child {
 public:
  Child(const std::function<void(Journal&)>& body, Journal& journal) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) fail_to_start();
    std::fflush(nullptr);
    id_ = fork();
    if (id_ == 0) be_the_child(body, journal);
    close(ends[1]);
    lifeline_ = ends[0];
    if (id_ < 0) fail_to_start();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    end();
    close(lifeline_);
  }

  /// Waits for a moment. The pipe closes when the child ends.
  [[nodiscard]] bool has_ended() const {
    pollfd waiting{lifeline_, POLLIN, 0};
    return poll(&waiting, 1, 100) > 0;
  }

  /// Kills it if it still runs, and gives its wait status.
  int end() {
    int status = 0;
    if (id_ <= 0) return status;
    kill(id_, SIGKILL);
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    return status;
  }

 private:
  pid_t id_;
  int lifeline_;
};

std::string cause_of_death(int status) {
  if (!WIFSIGNALED(status)) return cat("it ended the process with status ", WEXITSTATUS(status));
  return cat(
      "it crashed: ", strsignal(WTERMSIG(status)),
      WTERMSIG(status) == SIGSEGV ? " (as any access past the end of a buffer does here)" : "");
}

}  // namespace

void Journal::begin(std::string_view name) {
  store(name, case_);
  ++cases_;
}

void Journal::note(std::string_view sentence) {
  store(cat(sentence, '\n'), std::span(notes_).subspan(stored(notes_).size()));
}

void Journal::end(wm_status status, std::string_view cause) {
  store(cause, cause_);
  status_ = status;
  has_ended_ = true;
}

Outcome Journal::outcome() const {
  Names notes = split(stored(notes_), '\n');
  std::erase(notes, "");
  return {
      status_,
      {"", "", cases_, accepted_, status_ == WM_OK ? "" : stored(case_), stored(cause_), notes}};
}

Outcome run_in_child(const Request& request, const std::function<void(Journal&)>& body) {
  void* page =
      mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail_to_start();  // NOLINT(performance-no-int-to-ptr)
  const auto unmap = [](Journal* mapped) { munmap(mapped, sizeof(Journal)); };
  const std::unique_ptr<Journal, decltype(unmap)> journal(new (page) Journal());

  Child child(body, *journal);
  Stopwatch in_this_case;
  for (u64 seen = 0; !child.has_ended(); request.poll()) {
    if (const u64 cases = journal->cases(); cases != seen) {
      seen = cases;
      in_this_case = {};
    } else if (in_this_case.seconds() > static_cast<double>(request.timeout_seconds)) {
      child.end();
      journal->end(WM_FAULT, cat("it hung: no answer in ", request.timeout_seconds, " s"));
    }
  }
  const int status = child.end();
  if (!journal->has_ended()) journal->end(WM_FAULT, cause_of_death(status));
  return journal->outcome();
}

void run_on_threads(const std::function<void(unsigned)>& body) {
  std::array<std::exception_ptr, 4> failures;
  std::array<std::thread, failures.size()> threads;
  for (unsigned index = 0; index < threads.size(); ++index) {
    threads[index] = std::thread([&, index] {
      try {
        body(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace weightmill::conformance
