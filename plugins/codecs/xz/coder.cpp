#include "coder.hpp"

#include <algorithm>

namespace xz {

lzma_ret Coder::run(wm::Bytes& input, wm::Buffer& output, lzma_action action) {
  stream_.next_in = input.data();
  stream_.avail_in = input.size();
  stream_.next_out = output.data();
  stream_.avail_out = output.size();
  const lzma_ret result = lzma_code(&stream_, action);
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  input = input.last(stream_.avail_in);
  output = output.last(stream_.avail_out);
  return result;
}

void check_start(lzma_ret result) {
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result != LZMA_OK) wm::fail(WM_USAGE, "liblzma refuses these settings (", int{result}, ")");
}

void fail_decoding(lzma_ret result) {
  if (result == LZMA_BUF_ERROR) wm::damaged("truncated: the xz data ends inside a stream");
  if (result == LZMA_OPTIONS_ERROR) wm::damaged("the xz data has settings that liblzma lacks");
  wm::damaged("the xz data is damaged");
}

std::uint32_t dictionary_for(std::uint64_t size) {
  constexpr std::uint64_t kLargest = std::uint64_t{1536} << 20;
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(size, LZMA_DICT_SIZE_MIN, kLargest));
}

lzma_options_lzma options(const wm::Call& call, std::uint64_t size) {
  const auto number = [&](const char* name) {
    return static_cast<std::uint32_t>(call.integer(name));
  };
  lzma_options_lzma chosen{};
  lzma_lzma_preset(&chosen, number("level") | (call.flag("extreme") ? LZMA_PRESET_EXTREME : 0));

  chosen.lc = number("lc");
  chosen.lp = number("lp");
  chosen.pb = number("pb");
  if (chosen.lc + chosen.lp > LZMA_LCLP_MAX) {
    wm::fail(WM_USAGE, "lc + lp is ", chosen.lc + chosen.lp, ", but may be at most 4");
  }
  if (number("dictionary_kib") != 0) chosen.dict_size = number("dictionary_kib") << 10;
  chosen.dict_size = dictionary_for(std::min<std::uint64_t>(chosen.dict_size, size));
  if (number("depth") != 0) chosen.depth = number("depth");

  if (call.text("mode") != "auto") {
    chosen.mode = call.text("mode") == "fast" ? LZMA_MODE_FAST : LZMA_MODE_NORMAL;
  }
  constexpr std::array<std::pair<std::string_view, lzma_match_finder>, 5> kFinders{{
      {"hc3", LZMA_MF_HC3},
      {"hc4", LZMA_MF_HC4},
      {"bt2", LZMA_MF_BT2},
      {"bt3", LZMA_MF_BT3},
      {"bt4", LZMA_MF_BT4},
  }};
  for (const auto& [name, finder] : kFinders) {
    if (call.text("match_finder") == name) chosen.mf = finder;
  }
  // Every match finder works with 4, and older versions of liblzma refuse less with some.
  if (number("nice_length") != 0) chosen.nice_len = std::max(number("nice_length"), 4U);
  return chosen;
}

}  // namespace xz
