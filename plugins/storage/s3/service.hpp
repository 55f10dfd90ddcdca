// Signed requests to S3, and what its refusals mean.
#pragma once

#include "support/aws/settings.hpp"
#include "support/aws/signature.hpp"
#include "support/aws/xml.hpp"
#include "support/http/client.hpp"

namespace s3 {

using aws::Document;

/// s3://BUCKET/KEY, in which nothing is encoded.
struct Object {
  explicit Object(std::string_view url);

  std::string bucket;
  std::string key;
};

/// Any number of threads may use it at once.
class Service {
 public:
  /// Each attempt is signed anew, for the region that the bucket has turned out to be in.
  http::Request request(const std::string& method, const Object& object,
                        const aws::Query& query = {}, wm::Bytes body = {});
  /// Fails unless the reply is a success whose root has this name.
  Document expect(const http::Reply& reply, std::string_view root) const;
  void require_success(const http::Reply& reply) const;
  [[nodiscard]] std::string explain(const http::Reply& reply) const;

  http::Client& client() { return client_; }

 private:
  aws::Credentials credentials(const wm::Access& access);
  std::string region_of(const std::string& bucket);
  bool is_redirected(const std::string& bucket, const http::Reply& reply);
  bool renews_credentials();
  bool is_transient(const std::string& bucket, const http::Reply& reply);

  aws::Settings settings_;
  http::Client client_{settings_.ca_file};
  // These are under the SharedStateLock.
  aws::Credentials from_process_;
  std::time_t renew_at_ = 0;
  std::time_t forced_at_ = 0;  // When a refusal last brought the renewal forward.
  int renewing_process_ = 0;
  std::map<std::string, std::string> regions_;
};

/// Such as "NoSuchKey", or empty.
std::string error_code(const http::Reply& reply);

}  // namespace s3
