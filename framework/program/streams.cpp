#include "program/streams.hpp"

#include <algorithm>

namespace weightmill {

bool borrows(const Program& program, std::string_view stream) {
  return std::any_of(program.begin(), program.end(), [&](const Step& step) {
    return std::find(step.context.begin(), step.context.end(), stream) != step.context.end();
  });
}

void check_emitted(const Type& type, bool outlives_the_call) {
  if (!is_whole_type(type)) fail(WM_FAULT, "it emitted a stream without a type");
  if (!outlives_the_call) {
    fail(WM_FAULT, "it emitted bytes that lie neither in allocated memory nor in an input");
  }
}

StreamTable::StreamTable(const Stream& chunk, std::span<const Stream> loans) {
  add(kChunkStream, chunk, State::kOpen);
  if (loans.empty()) add(kBaseStream, {}, State::kAbsent);
  for (const Stream& loan : loans) add(loan.name ? loan.name : kBaseStream, loan, State::kLent);
}

void StreamTable::add(std::string name, const Stream& stream, State state) {
  Entry& entry = entries_.emplace_back(Entry{std::move(name), stream.type.name, stream, state});
  entry.stream.name = entry.name.c_str();
  entry.stream.type.name = entry.type_name.c_str();
}

std::optional<StreamId> StreamTable::find(std::string_view name) const {
  for (StreamId id = 0; id < size(); ++id) {
    const Entry& entry = entries_[id];
    if ((entry.state == State::kOpen || entry.state == State::kLent) && entry.name == name)
      return id;
  }
  return std::nullopt;
}

StreamIds StreamTable::open_streams() const {
  StreamIds open;
  for (StreamId id = 0; id < size(); ++id) {
    if (entries_[id].state == State::kOpen) open.push_back(id);
  }
  return open;
}

std::vector<StreamIds> StreamTable::runs_of(const Step& step) const {
  StreamIds open = open_streams();
  // What a step borrows is never its input.
  std::erase_if(open, [&](StreamId id) {
    return std::count(step.context.begin(), step.context.end(), entries_[id].name) != 0;
  });
  if (!step.each.empty()) {
    std::vector<StreamIds> runs;
    for (const StreamId id : open) {
      if (matches_any(step.each, entries_[id].name)) runs.push_back({id});
    }
    return runs;
  }
  StreamIds inputs = step.in.empty() ? open : StreamIds();
  for (const std::string& name : step.in) {
    const std::optional<StreamId> id = find(name);
    if (id && std::count(open.begin(), open.end(), *id) != 0) inputs.push_back(*id);
  }
  if (inputs.size() != step.settings.plugin().step->input_count) return {};
  return {inputs};
}

std::optional<StreamIds> StreamTable::contexts_of(const Step& step) const {
  StreamIds contexts;
  for (const std::string& name : step.context) {
    if (name == kAllLoans) {
      for (StreamId id = kFirstLoanId; id < size() && entries_[id].state == State::kLent; ++id) {
        contexts.push_back(id);
      }
      continue;
    }
    const std::optional<StreamId> id = find(name);
    if (!id) return std::nullopt;
    contexts.push_back(*id);
  }
  return contexts;
}

void StreamTable::emit(const Step& step, const StreamIds& inputs, const Stream& stream) {
  const std::string& parent = entries_[inputs.front()].name;
  const bool is_codec = step.settings.plugin().is_codec;
  const auto is_taken = [&](const std::string& name) {
    const std::optional<StreamId> id = find(name);
    return id && std::count(inputs.begin(), inputs.end(), *id) == 0;
  };
  std::string name = stream.name != nullptr ? stream.name : parent;
  const bool is_one_of_many =
      stream.name != nullptr && inputs.front() != kChunkId && (!step.each.empty() || is_codec);
  if (is_one_of_many) name = cat(parent, '.', name);
  while (!is_codec && is_taken(name)) name = cat(parent, '.', name);
  add(std::move(name), stream, is_codec ? State::kFinal : State::kOpen);
}

void StreamTable::consume(const StreamIds& inputs) {
  for (const StreamId id : inputs) entries_[id].state = State::kConsumed;
}

}  // namespace weightmill
