#include <openssl/evp.h>
#include <weightmill/plugin.hpp>

#include "support/http/file.hpp"

namespace {

std::string base64(std::string_view text) {
  std::vector<std::uint8_t> out((text.size() + 2) / 3 * 4 + 1);
  out.resize(EVP_EncodeBlock(out.data(), wm::as_bytes(text).data(), static_cast<int>(text.size())));
  return std::string(wm::as_text(out));
}

class Web {
 public:
  std::unique_ptr<wm::StoredFile> open(const wm::Opening& opening) {
    const http::Url url{std::string(opening.url())};
    if (url.whole.substr(0, url.whole.find('?')).ends_with('/')) {
      wm::fail(WM_USAGE, "it names a folder, which a web server does not list; name its files");
    }
    http::Request request{url.whole};
    if (!url.login.empty()) request.credentials["authorization"] = "Basic " + base64(url.login);
    auto file = std::make_unique<http::File>(client_, std::move(request));
    const http::Reply reply = file->open(opening);
    if (reply.status == http::kNotFound || reply.status == http::kGone) {
      opening.absent(http::describe_status(reply));
      return nullptr;
    }
    if (!reply.is_success()) wm::fail(WM_ENVIRONMENT, http::describe_status(reply));
    warn_of_other_content(opening, url.whole, reply);
    const http::Version& version = file->version();
    opening.found({.size = version.size, .version = version.etag + version.modified});
    return file;
  }

 private:
  /// A sign-in page, a page about the file, or the file compressed all come with status 200.
  static void warn_of_other_content(const wm::Opening& opening, std::string_view url,
                                    const http::Reply& reply) {
    const std::string_view path = url.substr(0, url.find('?'));
    const auto warn = [&](const std::string& what) {
      opening.note(wm::cat("warning: for '", path.substr(path.rfind('/') + 1),
                           "' the server sends ", what, ", which may not be the file itself"));
    };
    if (reply.header("content-type").starts_with("text/html") && !path.ends_with(".html") &&
        !path.ends_with(".htm")) {
      warn("a web page");
    }
    const std::string coding = reply.header("content-encoding").substr(0, 20);
    if (!coding.empty() && coding != "identity")
      warn(wm::cat("bytes that are coded with ", coding));
  }

  http::Client client_;
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("https", "Reads https:// and http:// URLs, in ranges")
                       .offer(WM_STORAGE, wm::storage_table<Web>({.schemes = "https,http",
                                                                  .flags = WM_STORAGE_ENCODED})))
