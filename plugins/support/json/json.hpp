// JSON, read as a stream of events so that memory does not follow the size of the text.
#pragma once

#include <weightmill/sdk/source.hpp>

#include <functional>
#include <string>

namespace json {

/// kCount is a whole number that fits 64 bits unsigned; kEnd closes an object or an array.
enum class Kind { kObject, kArray, kEnd, kText, kCount, kNull, kOther };

struct Event {
  /// The keys that lead to the value. The key of an array's element is empty.
  std::span<const std::string> path;
  Kind kind;
  std::string_view text;
  std::uint64_t count;
};

using Visitor = std::function<void(const Event&)>;

/// Visits the JSON text in a range of a file. Errors call it `what`.
void walk(const wm::Source& source, wm_extent range, const char* what, const Visitor& visit);

/// UTF-8 text as a JSON string.
std::string quote(std::string_view text);

}  // namespace json
