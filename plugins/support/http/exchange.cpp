#include "exchange.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "curl.hpp"
#include "lock.hpp"
#include "support/names/names.hpp"
#include "text.hpp"

namespace http {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kBodyLimit = std::size_t{64} << 20;
constexpr std::size_t kErrorBodyLimit = std::size_t{64} << 10;
constexpr std::size_t kHeadersLimit = std::size_t{1} << 20;
constexpr long kBufferBytes = 128L << 10;
constexpr int kPollMilliseconds = 20;

/// Those after which the same request would fail in the same way.
bool is_final(CURLcode code) {
  constexpr std::array kFinal{CURLE_UNSUPPORTED_PROTOCOL,  CURLE_URL_MALFORMAT,
                              CURLE_OUT_OF_MEMORY,         CURLE_PEER_FAILED_VERIFICATION,
                              CURLE_SSL_CACERT_BADFILE,    CURLE_SSL_CERTPROBLEM,
                              CURLE_BAD_FUNCTION_ARGUMENT, CURLE_NOT_BUILT_IN};
  return std::ranges::count(kFinal, code) != 0;
}

bool means_unreachable(CURLcode code) {
  return code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
         code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_SSL_CONNECT_ERROR;
}

class Transfer {
 public:
  Transfer(CURL* easy, CURLM* multi, const Request& request, Receiver* receiver)
      : easy_(easy), multi_(multi), request_(request), receiver_(receiver), unsent_(request.body) {
    reply_.url = request.url;
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    const InsideTls inside;
    if (!inside.is_running()) return;
    curl_.multi_remove_handle(multi_, easy_);
    curl_.easy_reset(easy_);
    curl_.slist_free_all(headers_);
  }

  Reply run(const wm::Access& access, const Transport& transport) {
    set_request();
    set_transport(transport);
    if (curl_.multi_add_handle(multi_, easy_) != CURLM_OK) throw std::bad_alloc();
    while (advance()) {
      if (Clock::now() - last_heard_ > transport.timeout) {
        if (is_offered_ && receiver_->has_all()) break;
        throw Broken{wm::cat("the server was silent for ", transport.timeout.count(), " s"),
                     reply_.status == 0};
      }
      curl_.multi_poll(multi_, nullptr, 0, kPollMilliseconds, nullptr);
      const Clock::time_point paused = Clock::now();
      access.poll();
      last_heard_ += Clock::now() - paused;
    }
    if (thrown_) std::rethrow_exception(thrown_);
    if (has_heard_enough_ || (is_offered_ && receiver_->has_all())) return std::move(reply_);
    check_result();
    if (receiver_ != nullptr && reply_.is_success() && offer_reply() && receiver_->lacks_bytes()) {
      throw Broken{"the reply ended early"};
    }
    return std::move(reply_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_.easy_setopt(easy_, option, value);
    if (code != CURLE_OK) wm::fail(WM_ENVIRONMENT, "libcurl: ", curl_.easy_strerror(code));
  }

  void add_header(const std::string& line) {
    if (!fits_a_header(line)) wm::fail(WM_ENVIRONMENT, "a header would hold a stray character");
    curl_slist* longer = curl_.slist_append(headers_, line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    headers_ = longer;
  }

  void set_request() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    for (const auto& [name, value] : request_.headers) add_header(wm::cat(name, ": ", value));
    add_header("Accept-Encoding: identity");
    add_header("Expect:");
    set(CURLOPT_HTTPHEADER, headers_);
    set(CURLOPT_USERAGENT, "weightmill");
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    set(CURLOPT_NOBODY, request_.method == "HEAD" ? 1L : 0L);
    if (request_.method == "PUT" || request_.method == "POST") {
      set(CURLOPT_UPLOAD, 1L);
      set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(unsent_.size()));
      set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
      set(CURLOPT_READFUNCTION, &relay<&Transfer::give>);
      set(CURLOPT_READDATA, this);
    }
    set(CURLOPT_HEADERFUNCTION, &relay<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &relay<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  void set_transport(const Transport& transport) {
    // Servers limit the rate of each connection, so there is nothing to gain by sharing one.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_ERRORBUFFER, error_.data());
    if (const char* file = system_certificates()) {
      set(CURLOPT_CAINFO, file);
      set(CURLOPT_PROXY_CAINFO, file);
    }
    if (!transport.ca_file.empty()) set(CURLOPT_CAINFO, transport.ca_file.c_str());
    if (!transport.ca_folder.empty()) set(CURLOPT_CAPATH, transport.ca_folder.c_str());
  }

  /// False once it is over.
  bool advance() {
    const InsideTls inside;
    inside.require_running();
    int running = 0;
    if (curl_.multi_perform(multi_, &running) != CURLM_OK) throw std::bad_alloc();
    return running != 0;
  }

  void check_result() {
    int left = 0;
    const CURLMsg* message = curl_.multi_info_read(multi_, &left);
    const CURLcode code = message != nullptr ? message->data.result : CURLE_RECV_ERROR;
    // A server may refuse an upload and hang up before it has all been sent.
    if (code == CURLE_OK || (code == CURLE_SEND_ERROR && reply_.status >= 400)) return;
    const std::string cause = error_.front() != '\0' ? error_.data() : curl_.easy_strerror(code);
    if (is_final(code)) wm::fail(WM_ENVIRONMENT, cause);
    throw Broken{cause, means_unreachable(code)};
  }

  /// Nothing may unwind through libcurl.
  template <std::size_t (Transfer::*kHandle)(wm::Buffer)>
  static std::size_t relay(char* data, std::size_t size, std::size_t count, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    try {
      const std::size_t done =
          (self.*kHandle)({reinterpret_cast<std::uint8_t*>(data), size * count});
      self.last_heard_ = Clock::now();
      return done;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  std::size_t give(wm::Buffer into) {
    const wm::Bytes given = unsent_.first(std::min(unsent_.size(), into.size()));
    wm::copy(given, into);
    unsent_ = unsent_.subspan(given.size());
    return given.size();
  }

  std::size_t take_header(wm::Buffer bytes) {
    header_bytes_ += bytes.size();
    if (header_bytes_ > kHeadersLimit) wm::fail(WM_ENVIRONMENT, "the reply's headers never end");
    const std::string_view line = wm::as_text(bytes);
    if (line.starts_with("HTTP/")) {
      reply_.status = static_cast<int>(to_number(line.substr(line.find(' ') + 1, 3)).value_or(0));
      reply_.headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string& value = reply_.headers[names::lower(line.substr(0, colon))];
      const std::string_view more = trim(line.substr(colon + 1));
      if (value != more) value += wm::cat(value.empty() ? "" : ", ", more);
    }
    return bytes.size();
  }

  /// Whether the receiver wants the body.
  bool offer_reply() { return std::exchange(is_offered_, true) || receiver_->begin(reply_); }

  std::size_t take_body(wm::Buffer bytes) {
    if (receiver_ != nullptr && reply_.is_success()) {
      has_heard_enough_ = !offer_reply() || !receiver_->take(bytes);
    } else if (reply_.is_success()) {
      if (reply_.body.size() + bytes.size() > kBodyLimit) {
        wm::fail(WM_ENVIRONMENT, "the reply is larger than 64 MiB");
      }
      reply_.body += wm::as_text(bytes);
    } else {
      has_heard_enough_ = reply_.body.append(wm::as_text(bytes)).size() > kErrorBodyLimit;
    }
    return has_heard_enough_ ? 0 : bytes.size();
  }

  const Curl& curl_ = curl();
  CURL* easy_;
  CURLM* multi_;
  const Request& request_;
  Receiver* receiver_;
  wm::Bytes unsent_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
  Reply reply_;
  std::size_t header_bytes_ = 0;
  Clock::time_point last_heard_ = Clock::now();
  bool is_offered_ = false;
  bool has_heard_enough_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

Connection::Connection() : process_(getpid()) {
  const Curl& library = curl();
  const InsideTls inside;
  inside.require_running();
  easy_ = library.easy_init();
  multi_ = easy_ != nullptr ? library.multi_init() : nullptr;
  if (multi_ != nullptr) return;
  library.easy_cleanup(easy_);
  throw std::bad_alloc();
}

// Closing it in a child would end the parent's TLS session.
Connection::~Connection() {
  const Curl& library = curl();
  const InsideTls inside;
  if (!inside.is_running() || !is_ours()) return;
  library.easy_cleanup(easy_);
  library.multi_cleanup(multi_);
}

bool Connection::is_ours() const { return process_ == getpid(); }

Reply Connection::exchange(const wm::Access& access, const Transport& transport,
                           const Request& request, Receiver* receiver) {
  return Transfer(static_cast<CURL*>(easy_), static_cast<CURLM*>(multi_), request, receiver)
      .run(access, transport);
}

Url::Url(const std::string& text, const std::string& base) {
  const Curl& library = curl();
  const std::unique_ptr<CURLU, decltype(library.url_cleanup)> url(library.url(),
                                                                  library.url_cleanup);
  if (!url) throw std::bad_alloc();
  const auto read = [&](const std::string& part) {
    // People and servers both write spaces and accents as they are.
    const std::string spelled = encode(part, "%:/?#[]@!$&'()*+,;=");
    return library.url_set(url.get(), CURLUPART_URL, spelled.c_str(), 0) == CURLUE_OK;
  };
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    library.url_get(url.get(), which, &found, flags);
    const std::unique_ptr<char, decltype(library.free)> owned(found, library.free);
    return std::string(found != nullptr ? found : "");
  };
  const bool is_read = (base.empty() || read(base)) && read(text);
  const std::string scheme = is_read ? part(CURLUPART_SCHEME) : "";
  if (scheme != "http" && scheme != "https") {
    if (base.empty()) wm::fail(WM_USAGE, "it is no valid http or https URL");
    wm::fail(WM_ENVIRONMENT, "the server points to something that is no http or https URL");
  }
  origin = wm::cat(scheme, "://", names::lower(part(CURLUPART_HOST)), ':',
                   part(CURLUPART_PORT, CURLU_DEFAULT_PORT));
  login = wm::cat(decode(part(CURLUPART_USER)), ':', decode(part(CURLUPART_PASSWORD)));
  if (login == ":") login.clear();
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_FRAGMENT}) {
    library.url_set(url.get(), secret, nullptr, 0);
  }
  whole = part(CURLUPART_URL);
}

}  // namespace http
