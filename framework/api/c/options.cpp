#include "api/c/options.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace weightmill::c {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(50);

// A Model keeps the callbacks that it was opened with, yet each read has a listener of its own.
thread_local Call* this_call = nullptr;

std::uint64_t number_in(std::string_view text, std::string_view key) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) {
    wm::fail(WM_USAGE, "the option '", key, "' takes a whole number, not '", text, "'");
  }
  return number;
}

template <class Change>
void change_options(weightmill_options* options, const Change& change) {
  if (options == nullptr || options->mistake) return;
  try {
    change();
  } catch (const std::exception&) {
    options->mistake = std::current_exception();
  }
}

}  // namespace

Call::Call(const char* function, const weightmill_options* options)
    : function_(function),
      left_(options != nullptr ? *options : weightmill_options()),
      outer_(this_call) {
  if (left_.mistake) std::rethrow_exception(left_.mistake);
  this_call = this;
}

Call::~Call() { this_call = outer_; }

std::vector<std::string> Call::list(std::string_view key) {
  const auto found = left_.values.find(key);
  if (found == left_.values.end()) return {};
  return std::move(left_.values.extract(found).mapped());
}

std::string Call::text(std::string_view key, const std::string& otherwise) {
  const std::vector<std::string> values = list(key);
  return values.empty() ? otherwise : values.back();
}

std::uint64_t Call::number(std::string_view key) { return number_in(text(key, "0"), key); }

bool Call::flag(std::string_view key) {
  const std::string value = text(key, "0");
  if (value != "0" && value != "1") {
    wm::fail(WM_USAGE, "the option '", key, "' takes 1 or 0, not '", value, "'");
  }
  return value == "1";
}

std::optional<Share> Call::share(std::string_view key) {
  if (!left_.values.contains(key)) return std::nullopt;
  const std::string value = text(key);
  const std::size_t slash = value.find('/');
  if (slash == std::string::npos) {
    wm::fail(WM_USAGE, "the option '", key, "' takes I/N, not '", value, "'");
  }
  return Share{number_in(value.substr(0, slash), key), number_in(value.substr(slash + 1), key)};
}

std::optional<std::vector<TensorDigest>> Call::digests() {
  return std::exchange(left_.digests, std::nullopt);
}

Options Call::plugin_options() {
  return {.plugin_dirs = list("plugin_dir"),
          .on_note =
              [](const std::string& note) { this_call->send(WEIGHTMILL_NOTE, note.c_str(), 0, 0); },
          .on_progress = [](const Progress& now) { this_call->report(now); }};
}

Options Call::work_options() {
  Options options = plugin_options();
  options.threads = static_cast<unsigned>(std::min<std::uint64_t>(number("threads"), UINT32_MAX));
  options.memory = number("memory");
  options.base = list("base");
  options.memory_files = left_.memory_files;
  return options;
}

Options Call::host_options() {
  const std::string check = text("check", "full");
  if (check != "full" && check != "fast") {
    wm::fail(WM_USAGE, "the option 'check' takes full or fast, not '", check, "'");
  }
  Options options = work_options();
  options.check = check == "fast" ? Check::kFast : Check::kFull;
  options.family = text("family");
  return options;
}

void Call::refuse_the_rest() const {
  if (!left_.values.empty()) {
    wm::fail(WM_USAGE, function_, " takes no option '", left_.values.begin()->first, "'");
  }
  if (left_.digests) wm::fail(WM_USAGE, function_, " checks no digests");
}

void Call::send(std::uint32_t kind, const char* text, std::uint64_t done, std::uint64_t total) {
  if (!is_cancelled_ && (left_.kinds & kind) != 0) {
    const weightmill_event event{left_.user, kind, text, done, total};
    is_cancelled_ = left_.listener(&event) != 1;
  }
  if (is_cancelled_) throw Cancelled();
}

void Call::report(const Progress& now) {
  const bool starts_or_ends = phase_ != now.phase || (now.done == now.total && now.done != done_);
  if (starts_or_ends && (left_.kinds & WEIGHTMILL_PHASE) != 0) {
    send(WEIGHTMILL_PHASE, now.phase, now.done, now.total);
  } else if (Clock::now() - reported_ >= kProgressInterval) {
    send(WEIGHTMILL_PROGRESS, now.phase, now.done, now.total);
    reported_ = Clock::now();
  }
  phase_ = now.phase;
  done_ = now.done;
}

}  // namespace weightmill::c

using weightmill::c::change_options;
using weightmill::c::required;

weightmill_options* weightmill_options_new() try {
  return weightmill::c::Arena().finish(weightmill_options());
} catch (const std::bad_alloc&) {
  return nullptr;
}

void weightmill_options_set(weightmill_options* options, const char* key, const char* value) {
  change_options(options, [&] {
    std::vector<std::string>& values = options->values[required(key, "key")];
    values.emplace_back(required(value, key));
  });
}

void weightmill_options_expect(weightmill_options* options, const char* name, uint64_t name_size,
                               const char* sha256) {
  change_options(options, [&] {
    const std::span<const char> letters = required(name, name_size, "name");
    if (!options->digests) options->digests.emplace();
    options->digests->push_back({{letters.begin(), letters.end()}, required(sha256, "sha256")});
  });
}

void weightmill_options_use_memory(weightmill_options* options, weightmill_memory* memory) {
  change_options(options, [&] { options->memory_files = required(memory, "memory")->files; });
}

void weightmill_options_listen(weightmill_options* options, uint32_t kinds,
                               weightmill_listener listener, void* user) {
  change_options(options, [&] {
    options->kinds = listener != nullptr ? kinds : 0;
    options->listener = listener;
    options->user = user;
  });
}
