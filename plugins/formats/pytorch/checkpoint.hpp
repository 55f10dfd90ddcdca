// A checkpoint of torch.save: a zip of ROOT/data.pkl and one ROOT/data/KEY for each storage.
#pragma once

#include <weightmill/sdk/reader.hpp>

namespace pytorch {

struct Reader {
  static unsigned bid(std::string_view path, wm::Bytes head);
  static bool describe(const wm::Source& source, wm::Description& out);
};

}  // namespace pytorch
