#include "service.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <thread>

#include "support/http/lock.hpp"
#include "support/http/text.hpp"

namespace s3 {
namespace {

constexpr std::array kPassing{"RequestTimeout", "SlowDown", "InternalError", "ServiceUnavailable"};
constexpr std::array kExpired{"ExpiredToken", "TokenRefreshRequired"};
constexpr std::array kWrongRegion{"AuthorizationHeaderMalformed",
                                  "IllegalLocationConstraintException"};

bool is_among(const std::string& code, std::span<const char* const> codes) {
  return std::ranges::count(codes, code) != 0;
}

/// Five minutes before they expire, or halfway there if they are short-lived.
std::time_t time_to_renew(const aws::Credentials& credentials) {
  constexpr std::time_t kMargin = 300;
  if (!credentials.expiry) return std::numeric_limits<std::time_t>::max();
  const std::time_t left = *credentials.expiry - std::time(nullptr);
  return *credentials.expiry - std::clamp<std::time_t>(left / 2, 0, kMargin);
}

}  // namespace

Object::Object(std::string_view url) {
  const std::string_view rest = url.substr(url.find("://") + 3);
  bucket = rest.substr(0, rest.find('/'));
  key = rest.substr(std::min(rest.size(), bucket.size() + 1));
  if (!http::is_word(bucket, "-._") || bucket.starts_with('.')) {
    wm::fail(WM_USAGE, "it does not have the form s3://BUCKET/KEY");
  }
}

// A request that takes long answers 200 at once, and puts any error in the body.
std::string error_code(const http::Reply& reply) {
  if (reply.is_success() && reply.body.find("<Error") == std::string::npos) return "";
  const Document document = aws::parse_xml(reply.body);
  return document.root == "Error" ? http::value_of(document.fields, "Code") : "";
}

// One thread runs the process, which may ask the user for a code. The others wait for it.
aws::Credentials Service::credentials(const wm::Access& access) {
  if (settings_.credential_process.empty()) return settings_.credentials;
  for (;; access.poll()) {
    {
      const http::SharedStateLock lock;
      if (std::time(nullptr) < renew_at_) return from_process_;
      if (std::exchange(renewing_process_, getpid()) != getpid()) break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  try {
    aws::Credentials fresh = aws::run_credential_process(access, settings_.credential_process);
    const http::SharedStateLock lock;
    from_process_ = fresh;
    renew_at_ = time_to_renew(fresh);
    renewing_process_ = 0;
    return fresh;
  } catch (...) {
    const http::SharedStateLock lock;
    renewing_process_ = 0;
    throw;
  }
}

std::string Service::region_of(const std::string& bucket) {
  const http::SharedStateLock lock;
  return regions_.try_emplace(bucket, settings_.region).first->second;
}

// Other requests may have gone to the wrong region meanwhile, and each of them must go again.
bool Service::is_redirected(const std::string& bucket, const http::Reply& reply) {
  if (reply.status != 301 && reply.status != 302 && reply.status != 307 && reply.status != 400) {
    return false;
  }
  std::string right = reply.header("x-amz-bucket-region");
  if (right.empty()) right = http::value_of(aws::parse_xml(reply.body).fields, "Region");
  if (!http::is_word(right, "-_")) return false;
  const bool is_about_region = reply.status != 400 || is_among(error_code(reply), kWrongRegion);
  const http::SharedStateLock lock;
  return std::exchange(regions_[bucket], right) != right ||
         (is_about_region && right != settings_.region);
}

// Keys may lapse before the time that came with them, or come with none.
bool Service::renews_credentials() {
  if (settings_.credential_process.empty()) return false;
  constexpr std::time_t kLeastAge = 60;
  const http::SharedStateLock lock;
  if (std::time(nullptr) < forced_at_ + kLeastAge) return true;
  forced_at_ = std::time(nullptr);
  renew_at_ = 0;
  return true;
}

bool Service::is_transient(const std::string& bucket, const http::Reply& reply) {
  const std::string code = error_code(reply);
  if (is_among(code, kPassing)) return true;
  if (is_among(code, kExpired)) return renews_credentials();
  return is_redirected(bucket, reply);
}

http::Request Service::request(const std::string& method, const Object& object,
                               const aws::Query& query, wm::Bytes body) {
  const auto prepare = [this, object, query = aws::query_text(query), hash = aws::sha256_hex(body)](
                           const wm::Access& access, http::Request& request) {
    const std::string region = region_of(object.bucket);
    const auto [scheme, host, start] = settings_.address_of(object.bucket, region);
    const bool is_bucket = object.key.empty() && !start.empty();
    const std::string path = is_bucket ? start : wm::cat(start, '/', http::encode(object.key, "/"));
    request.url = wm::cat(scheme, "://", host, path, query.empty() ? "" : "?", query);
    request.headers["host"] = host;
    const aws::Credentials keys = credentials(access);
    if (!keys.key_id.empty())
      aws::sign(request, {path, query, hash, region, std::time(nullptr)}, keys);
  };
  return {.url = "",
          .method = method,
          .body = body,
          .follows_redirects = false,
          .prepare = prepare,
          .is_transient = [this, bucket = object.bucket](const http::Reply& reply) {
            return is_transient(bucket, reply);
          }};
}

std::string Service::explain(const http::Reply& reply) const {
  const std::string code = error_code(reply);
  const std::string message = http::value_of(aws::parse_xml(reply.body).fields, "Message");
  std::string text =
      code.empty() ? http::describe_status(reply)
                   : wm::cat(code.substr(0, 60), ": ", http::trim(message.substr(0, 300), " ."));
  if (reply.status != 401 && reply.status != 403 && code.find("Token") == std::string::npos) {
    return text;
  }
  return text + (settings_.credentials_source.empty()
                     ? "; no credentials were found: set AWS_ACCESS_KEY_ID or AWS_PROFILE"
                     : "; the credentials came from " + settings_.credentials_source);
}

void Service::require_success(const http::Reply& reply) const {
  if (!reply.is_success() || !error_code(reply).empty()) wm::fail(WM_ENVIRONMENT, explain(reply));
}

Document Service::expect(const http::Reply& reply, std::string_view root) const {
  require_success(reply);
  Document document = aws::parse_xml(reply.body);
  if (document.root != root) wm::fail(WM_ENVIRONMENT, "the reply is not one that S3 gives");
  return document;
}

}  // namespace s3
