#include "pack/stream_check.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace weightmill {
namespace {

class StreamChecker {
 public:
  StreamChecker(const Type& type, Coder& coder)
      : coder_(coder),
        table_({.type = type}, std::array{Stream{.type = type}, Stream{.name = kEarlierStream}}) {}

  /// False once the streams can no longer be told without data.
  bool follow(const Step& step) {
    for (const std::string& name : step.in) {
      if (table_[require(name)].state == StreamTable::State::kLent)
        fail(WM_USAGE, quote(name), " can only be borrowed as context");
    }
    for (const std::string& name : step.context) {
      if (coded_.contains(require(name))) {
        fail(WM_USAGE, "the context ", quote(name),
             " is consumed by an earlier codec; borrow it first");
      }
    }
    const Plugin& plugin = step.settings.plugin();
    for (const StreamIds& inputs : runs_of(step)) {
      if (plugin.is_codec) {
        coded_.insert(inputs.begin(), inputs.end());
        continue;
      }
      const bool has_plan = plugin.step->plan != nullptr;
      if (has_plan && untyped_.contains(inputs.front())) return false;
      const StreamId first_output = table_.size();
      if (coder_.plan_step(step, inputs, table_.contexts_of(step).value(), table_))
        table_.consume(inputs);
      for (StreamId id = first_output; !has_plan && id < table_.size(); ++id) untyped_.insert(id);
    }
    return true;
  }

 private:
  [[nodiscard]] Names names_of(const StreamIds& ids) const {
    Names names;
    for (const StreamId id : ids) names.push_back(table_[id].name);
    return names;
  }

  [[nodiscard]] StreamId require(const std::string& name) const {
    if (const std::optional<StreamId> id = table_.find(name)) return *id;
    const Names open = names_of(table_.open_streams());
    for (StreamId id = 0; id < table_.size(); ++id) {
      if (table_[id].name != name) continue;
      fail(WM_USAGE, "the stream ", quote(name), " is consumed by an earlier step; open are ",
           join(open));
    }
    fail(WM_USAGE, unknown_name("stream", name, name == "base" ? Names{kBaseStream} : open),
         " (open are ", join(open), ')');
  }

  [[nodiscard]] std::vector<StreamIds> runs_of(const Step& step) const {
    const Names open = names_of(table_.open_streams());
    for (const std::string& glob : step.each) {
      const auto is_match = [&](const std::string& name) { return matches_glob(glob, name); };
      if (std::none_of(open.begin(), open.end(), is_match)) static_cast<void>(require(glob));
    }
    if (!step.in.empty() || !step.each.empty()) return table_.runs_of(step);

    // A stream that a codec had its turn on is open only if that codec declines.
    StreamIds fresh = table_.open_streams();
    std::erase_if(fresh, [&](StreamId id) {
      return coded_.contains(id) ||
             std::count(step.context.begin(), step.context.end(), table_[id].name);
    });
    if (fresh.empty()) {
      std::vector<StreamIds> runs = table_.runs_of(step);
      const auto is_open = [&](const std::string& name) {
        return table_[require(name)].state == StreamTable::State::kOpen;
      };
      if (runs.empty() && std::ranges::any_of(step.context, is_open)) {
        fail(WM_USAGE, "the step has no input, since a context stream cannot be one too");
      }
      return runs;
    }
    if (fresh.size() == step.settings.plugin().step->input_count) return {fresh};
    fail(WM_USAGE, "the open streams are ", join(names_of(fresh)), "; choose with 'in' or 'each'");
  }

  Coder& coder_;
  StreamTable table_;
  std::set<StreamId> coded_;
  std::set<StreamId> untyped_;  // From a step that lists its outputs by name alone.
};

void check_for_type(const Program& program, const Type& type, Coder& coder) {
  StreamChecker checker(type, coder);
  for (const Step& step : program) {
    const auto where = [&] {
      return cat(step.origin, ": step ", quote(step.settings.plugin().name), " on ",
                 printable(type.name));
    };
    if (!at(where, [&] { return checker.follow(step); })) return;
  }
}

}  // namespace

void check_streams(const Program& program, const std::vector<Type>& types, Coder& coder) {
  std::exception_ptr failure;
  for (const Type& type : types) {
    try {
      return check_for_type(program, type, coder);
    } catch (const Error& error) {
      if (error.status() != WM_USAGE) throw;
      // Plain bytes are the least telling type, since most transforms decline them.
      if (!failure || !wm::is(type, WM_TYPE_BYTES)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weightmill
