// What a failed download leaves under a model's name.
#include <weightmill/plugin.hpp>

#include <algorithm>
#include <array>

#include "support/names/names.hpp"

namespace {

constexpr std::array kModelSuffixes{".safetensors", ".safetensors.index.json",
                                    ".gguf",        ".ggml",
                                    ".bin",         ".pt",
                                    ".pth",         ".ckpt",
                                    ".onnx",        ".onnx_data",
                                    ".h5",          ".msgpack",
                                    ".tflite",      ".ot",
                                    ".npz",         ".npy",
                                    ".model",       ".walb1",
                                    ".waltb1",      ".d7pdst",
                                    ".mill",        ".bps.tar.zst"};
constexpr std::uint64_t kHeadBytes = 1024;

/// The start of a file in lower case, without a byte order mark or leading white space.
std::string opening(wm::Bytes head) {
  const std::string_view text = wm::as_text(head).substr(0, kHeadBytes);
  return names::lower(
      text.substr(std::min(text.size(), text.find_first_not_of("\xEF\xBB\xBF \t\r\n"))));
}

bool is_pointer(std::string_view text) { return text.starts_with("version https://git-lfs."); }

bool is_page(std::string_view text) {
  return text.starts_with("<!doctype html") || text.starts_with("<html") ||
         ((text.starts_with("<!--") || text.starts_with("<?xml")) &&
          text.find("<html") != std::string_view::npos);
}

/// " to a file of N bytes", if the pointer has its "size N" line.
std::string target_of(std::string_view pointer) {
  constexpr std::string_view kKey = "\nsize ";
  const std::size_t line = pointer.find(kKey);
  if (line == std::string_view::npos) return "";
  pointer.remove_prefix(line + kKey.size());
  return wm::cat(" to a file of ", pointer.substr(0, pointer.find_first_not_of("0123456789")),
                 " bytes");
}

struct Placeholder {
  static unsigned bid(std::string_view path, wm::Bytes head) {
    const std::string text = opening(head);
    const auto promised = [&](const char* suffix) { return names::promises(path, suffix); };
    return (is_pointer(text) || is_page(text)) && std::ranges::any_of(kModelSuffixes, promised) ? 50
                                                                                                : 0;
  }

  static void describe(const wm::Source& source, wm::Description& /*out*/) {
    const std::string text = opening(source.read(0, std::min(source.size(), kHeadBytes)));
    if (is_pointer(text)) {
      wm::damaged("it is a git-LFS pointer", target_of(text),
                  ", not the file itself: run `git lfs pull` to fetch it");
    }
    wm::damaged("it is an HTML page, not a model: download it again from the file's direct link");
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("placeholder",
                              "Refuses a git-LFS pointer or an HTML page under a model's name")
                       .reader<Placeholder>())
