// The public API behind three C functions, for weightmill/_bridge.py. Each operation reads its
// request and writes its reply in the order that the Python side mirrors. A number is a u64; text
// and lists start with their size.
#include <weightmill/weightmill.hpp>

#include <algorithm>
#include <chrono>
#include <utility>

namespace weightmill {
namespace {

using Handle = std::optional<Model>;
using Clock = std::chrono::steady_clock;

struct Event {
  enum Kind : std::uint64_t { kReply, kFailure, kNote, kProgress } kind;
  wm_bytes message;
  bool proceed;  ///< Set by Python. Whatever keeps it from doing so cancels the call.
};

/// How often Python wants to hear of progress. It handles signals only when it is called.
enum class Pace : int { kNever, kNowAndThen, kEachPhaseToo };

struct Cancelled {};

class Request {
 public:
  explicit Request(wm::Bytes bytes) : cursor_(bytes, "the request") {}

  std::uint64_t number() { return cursor_.u64(); }
  bool flag() { return number() != 0; }
  std::string text() { return std::string(cursor_.text(number())); }
  std::vector<std::string> texts() {
    std::vector<std::string> list(number());
    for (std::string& item : list) item = text();
    return list;
  }
  std::optional<Share> share() {
    return flag() ? Share{number(), number()} : std::optional<Share>();
  }
  template <class T>
  T* address() {
    return std::bit_cast<T*>(number());
  }
  Handle& handle() { return *address<Handle>(); }
  const Model& model() { return handle().value(); }

 private:
  wm::Cursor cursor_;
};

class Message {
 public:
  template <class... Fields>
  Message& add(const Fields&... fields) {
    (put(fields), ...);
    return *this;
  }
  [[nodiscard]] wm_bytes bytes() const { return wm::to_abi(builder_.bytes()); }

 private:
  void put(std::uint64_t number) { builder_.u64(number); }
  void put(std::string_view text) { builder_.u64(text.size()).put(text); }
  void put(const Failure& failure) { add(failure.name, failure.cause); }
  void put(const FileInfo& file) { add(file.path, file.sha256); }
  void put(const ArchiveInfo& archive) { add(archive.path, archive.base); }
  void put(const AttributeInfo& entry) { add(entry.file, entry.key, entry.value); }
  void put(const PartInfo& part) { add(part.name, part.type, part.size); }
  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  wm::Builder builder_;
};

/// The Python side of a call.
class Caller {
 public:
  Caller(void (*listen)(Event*), Pace pace) : listen_(listen), pace_(pace) {}

  /// False if Python wants to hear no more.
  bool send(Event::Kind kind, const Message& message) {
    Event event{kind, message.bytes(), false};
    if (listening_) listen_(&event);
    return listening_ = event.proceed;
  }

  void note(const std::string& sentence) {
    if (!send(Event::kNote, Message().add(sentence))) throw Cancelled();
  }

  void progress(const Progress& now) {
    if (pace_ == Pace::kNever) return;
    const bool starts_or_ends = phase_ != now.phase || (now.done == now.total && now.done != done_);
    const bool is_due = Clock::now() - sent_ >= std::chrono::milliseconds(50);
    if (!is_due && !(starts_or_ends && pace_ == Pace::kEachPhaseToo)) return;
    if (!send(Event::kProgress, Message().add(now.phase, now.done, now.total))) throw Cancelled();
    phase_ = now.phase;
    done_ = now.done;
    sent_ = Clock::now();
  }

 private:
  void (*listen_)(Event*);
  Pace pace_;
  bool listening_ = true;
  std::string phase_;
  std::uint64_t done_ = 0;
  Clock::time_point sent_ = Clock::now();
};

// A model keeps its options, and each thread that reads it has a caller of its own.
thread_local Caller* this_caller = nullptr;

Options options_in(Request& in) {
  return {.threads = static_cast<unsigned>(std::min<std::uint64_t>(in.number(), UINT32_MAX)),
          .memory = in.number(),
          .check = in.flag() ? Check::kFast : Check::kFull,
          .plugin_dirs = in.texts(),
          .base = in.texts(),
          .on_note = [](const std::string& sentence) { this_caller->note(sentence); },
          .on_progress = [](const Progress& progress) { this_caller->progress(progress); }};
}

std::uint64_t nanoseconds(double seconds) { return static_cast<std::uint64_t>(seconds * 1e9); }

void run_convert(Request& in, Message& out) {
  const ConvertRequest request{.inputs = in.texts(),
                               .output = in.text(),
                               .recipe = in.text(),
                               .settings = in.texts(),
                               .tensors = in.texts(),
                               .exclude = in.texts(),
                               .part = in.share(),
                               .volume_size = in.number(),
                               .force = in.flag(),
                               .allow_damaged = in.flag(),
                               .salvage = in.flag(),
                               .exact_only = in.flag()};
  const ConvertResult result = convert(request, options_in(in));
  out.add(result.input_bytes, result.output_bytes, result.files, result.tensors,
          nanoseconds(result.seconds), result.outputs, result.lost, result.exact);
}

void run_verify(Request& in, Message& out) {
  VerifyRequest request{
      .inputs = in.texts(), .against = in.texts(), .exclude = in.texts(), .part = in.share()};
  for (std::uint64_t left = in.number(); left > 0; --left) {
    if (!request.tensors) request.tensors.emplace();
    request.tensors->push_back({in.text(), in.text()});
  }
  const VerifyResult result = verify(request, options_in(in));
  out.add(result.bytes, result.files, result.digests, result.tensors, nanoseconds(result.seconds),
          result.failures);
}

void run_open(Request& in, Message& out) {
  Handle& handle = in.handle();
  const std::vector<std::string> inputs = in.texts();
  const Model& model = handle.emplace(Model::open(inputs, options_in(in)));
  const auto is_known = [](const FileInfo& file) { return !file.format.empty(); };
  out.add(model.tensor_count() > 0 || std::ranges::any_of(model.files(), is_known),
          model.archives());
}

void run_through(Request& in, Message& /*out*/) {
  const Model& model = in.model();
  Handle& handle = in.handle();
  handle = model.through(in.text());
}

void run_list(Request& in, Message& out) {
  const Model& model = in.model();
  out.add(model.tensor_count());
  for (std::size_t index = 0; index < model.tensor_count(); ++index) {
    const TensorInfo info = model.tensor(index);
    out.add(info.name, info.file);
  }
}

void run_find(Request& in, Message& out) {
  const Model& model = in.model();
  for (const std::string& name : in.texts()) {
    const std::optional<std::size_t> index = model.find(name);
    out.add(index.has_value());
    if (!index) continue;
    const TensorInfo info = model.tensor(*index);
    out.add(*index, info.label, info.type, info.shape, info.size, info.file, info.parts);
  }
}

void run_read(Request& in, Message& /*out*/) {
  const Model& model = in.model();
  std::vector<Model::Read> reads(in.number());
  for (Model::Read& read : reads) {
    read = {in.number(), in.number(), wm::Buffer{in.address<std::uint8_t>(), in.number()}};
  }
  model.read(reads);
}

void run_sha256(Request& in, Message& out) {
  const Model& model = in.model();
  const std::size_t index = in.number();
  out.add(model.sha256({&index, 1}).front());
}

Event::Kind perform(std::string_view name, Request in, Message& out) {
  using Operation = void (*)(Request&, Message&);
  static constexpr std::pair<std::string_view, Operation> kOperations[]{
      {"version", [](Request&, Message& reply) { reply.add(version()); }},
      {"convert", run_convert},
      {"verify", run_verify},
      {"open", run_open},
      {"through", run_through},
      {"attributes", [](Request& from, Message& reply) { reply.add(from.model().attributes()); }},
      {"list", run_list},
      {"find", run_find},
      {"read", run_read},
      {"sha256", run_sha256}};
  const auto failure = [&](wm_status status, const char* sentence) {
    out = Message().add(status, sentence);
    return Event::kFailure;
  };
  try {
    for (const auto& [known, operation] : kOperations) {
      if (known != name) continue;
      operation(in, out);
      return Event::kReply;
    }
    return failure(WM_FAULT, "the Python package and its library are of different versions");
  } catch (const Cancelled&) {
    return failure(WM_CANCELLED, "cancelled");
  } catch (const Error& error) {
    return failure(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return failure(WM_ENVIRONMENT, "out of memory");
  } catch (const std::exception& error) {
    return failure(WM_ENVIRONMENT, error.what());
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* weightmill_python_new_handle() { return new (std::nothrow) Handle(); }
void weightmill_python_delete_handle(void* handle) { delete static_cast<Handle*>(handle); }

/// Sends `listen` notes and progress, and then the reply or the failure, all on this thread.
void weightmill_python_call(const char* operation, const std::uint8_t* request, std::uint64_t size,
                            void* listen, int pace) {
  Caller caller(reinterpret_cast<void (*)(Event*)>(listen), static_cast<Pace>(pace));
  Caller* const outer = std::exchange(this_caller, &caller);  // A callback may call us again.
  Message out;
  const Event::Kind kind = perform(operation, Request({request, size}), out);
  this_caller = outer;
  caller.send(kind, out);
}
}
#pragma GCC visibility pop

}  // namespace weightmill
