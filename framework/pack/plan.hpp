// The plan of a pack: which bytes make each chunk, and which rule encodes it.
#pragma once

#include "catalog/segments.hpp"
#include "format/manifest.hpp"
#include "model/input.hpp"
#include "pack/relations/relations.hpp"

namespace weightmill {

/// One segment, or a run of small ones, that is treated alike.
struct Span {
  std::span<const Segment> segments;
  Type type;
  u64 row_bytes;
  const Rule* rule;  ///< Null: stored as it is.
  bool is_copy;      ///< It gets no records.
  const Relation* relation = nullptr;
  bool stands_alone = false;  ///< It borrows or lends, so its chunks hold nothing else.
  bool has_pattern = false;   ///< It gets the recipe's shorter chunks.

  [[nodiscard]] u64 file() const { return segments.front().file; }
  [[nodiscard]] u64 offset() const { return segments.front().offset; }
  [[nodiscard]] u64 size() const {
    return segments.back().offset + segments.back().size - offset();
  }
};

struct PlannedChunk {
  const Span* span;
  u64 offset;  ///< In the file.
  u64 size;
  const std::vector<u64>* lenders = nullptr;  ///< See Plan::repeats.

  [[nodiscard]] Range holds() const { return {span->file(), 0, offset, size}; }
};

/// What a sample of chunks shows. The defaults rule out nothing.
struct Scouting {
  bool has_repeats = true;   ///< Some chunks repeat bytes of others, up to the window before them.
  bool has_patterns = true;  ///< Some repeat anything at all, even single words of their own.
  bool is_mostly_plain = false;  ///< Three quarters of them show no pattern.
  /// A type that so many have, if it shows none at all. The name is the catalog's.
  const char* plain_type = nullptr;
};

/// It points into the recipe, the input and the base, and depends on nothing else.
struct Plan {
  Plan() = default;
  Plan(Plan&&) = default;

  std::vector<Segment> segments;
  std::vector<Span> spans;
  std::vector<PlannedChunk> chunks;  ///< In order, and over every byte, copies too.
  Layout layout;
  const BaseModel* base = nullptr;
  Relations relations;
  /// For each chunk that repeats earlier ones: those, in order. All are numbers in `chunks`.
  std::map<u64, std::vector<u64>> repeats;
  Scouting scouting;  ///< Only a large input has one.

  /// Those that are coded and have no relation.
  [[nodiscard]] std::vector<const PlannedChunk*> free_chunks() const;
  /// Whether any chunk is offered `@earlier`.
  [[nodiscard]] bool lends_repeats() const;
};

/// Checks the recipe's streams, and reads payload only to find duplicates, relations and repeats.
Plan make_plan(const Recipe& recipe, const Input& input, const Bases& bases, Run& run);

bool matches(const Match& match, const Segment& segment, const Catalog& catalog);
/// The first that matches and is no trial, or null.
const Rule* rule_for(const Recipe& recipe, const Segment& segment, const Catalog& catalog);

}  // namespace weightmill
