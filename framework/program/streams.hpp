// The named streams of a running program. Planning and encoding both find a step's inputs here.
#pragma once

#include <deque>

#include "format/record.hpp"
#include "program/program.hpp"

namespace weightmill {

/// Fails unless a step may emit a stream of this type, whose bytes do or do not outlive its call.
void check_emitted(const Type& type, bool outlives_the_call);

class StreamTable {
 public:
  enum class State {
    kAbsent,
    kLent,
    kOpen,
    kFinal,  ///< From a codec: stored, and offered to no step.
    kConsumed
  };

  struct Entry {
    std::string name;
    std::string type_name;
    Stream stream;  ///< Its names point at the two above.
    State state;
  };

  /// A loan without a name is the base's.
  StreamTable(const Stream& chunk, std::span<const Stream> loans);

  /// The inputs of each run of a step: none if a stream that it names is not open.
  [[nodiscard]] std::vector<StreamIds> runs_of(const Step& step) const;
  /// Nothing if one of them cannot be borrowed.
  [[nodiscard]] std::optional<StreamIds> contexts_of(const Step& step) const;
  /// The stream of this name that is open or lent.
  [[nodiscard]] std::optional<StreamId> find(std::string_view name) const;
  [[nodiscard]] StreamIds open_streams() const;

  /// Adds an output of a step that runs on `inputs`, under a name that no open stream has.
  void emit(const Step& step, const StreamIds& inputs, const Stream& stream);
  void consume(const StreamIds& inputs);
  /// Drops the outputs of a step that declined.
  void truncate(std::size_t size) { entries_.resize(size); }

  [[nodiscard]] StreamId size() const { return static_cast<StreamId>(entries_.size()); }
  [[nodiscard]] const Entry& operator[](StreamId id) const { return entries_[id]; }

 private:
  void add(std::string name, const Stream& stream, State state);

  std::deque<Entry> entries_;
};

}  // namespace weightmill
