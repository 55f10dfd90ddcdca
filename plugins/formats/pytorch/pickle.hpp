// Python's pickle, protocols 2 to 5, read as data. Nothing is imported and nothing is called: a
// call is only recorded, for the reader to recognise or pass over.
#pragma once

#include <weightmill/sdk/source.hpp>

#include <deque>
#include <string>
#include <vector>

namespace pytorch::pickle {

enum class Kind {
  kNone,
  kBool,        ///< number
  kInteger,     ///< number
  kFloat,       ///< number holds the bits of a double
  kText,        ///< text
  kBytes,       ///< text
  kGlobal,      ///< text is "module.name"
  kList,        ///< items; tuples too
  kDict,        ///< items are key, value, key, value
  kCall,        ///< items are the callable and its arguments
  kPersistent,  ///< items[0] is the id of something outside the pickle
  kOpaque,      ///< text says what: a set, a huge integer, a long string
};

/// Objects refer to each other freely, in cycles too.
struct Object {
  Kind kind;
  std::int64_t number = 0;
  std::string text = {};
  std::vector<const Object*> items = {};
};

struct Graph {
  std::deque<Object> objects;
  const Object* root = nullptr;
};

Graph load(const wm::Source& source, wm_extent range);

}  // namespace pytorch::pickle
