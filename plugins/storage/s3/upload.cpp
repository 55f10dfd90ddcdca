#include "upload.hpp"

#include <openssl/evp.h>

#include "support/http/lock.hpp"
#include "support/http/text.hpp"

namespace s3 {

Upload::Upload(Service& service, const wm::Access& access, const wm::Creating& creating)
    : service_(service), object_(creating.url), may_replace_(creating.may_replace) {
  if (object_.key.empty()) wm::fail(WM_USAGE, "it names a bucket and no key");
  if (creating.size == 0) return;
  const http::Reply reply =
      service.client().send(access, service.request("POST", object_, {{"uploads", ""}}));
  id_ = http::value_of(service.expect(reply, "InitiateMultipartUploadResult").fields, "UploadId");
  if (id_.empty()) wm::fail(WM_ENVIRONMENT, "the server gives the upload no id");
}

void Upload::send(const wm::Access& access, std::uint64_t part, wm::Bytes bytes) {
  const aws::Query query{{"partNumber", wm::cat(part + 1)}, {"uploadId", id_}};
  const http::Reply reply =
      service_.client().send(access, service_.request("PUT", object_, query, bytes));
  service_.require_success(reply);
  if (reply.header("etag").empty()) wm::fail(WM_ENVIRONMENT, "the server gives a part no ETag");
  const http::SharedStateLock lock;
  etags_[part + 1] = reply.header("etag");
}

std::string Upload::list_of_parts() const {
  std::string text = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  for (const auto& [number, etag] : etags_) {
    text += wm::cat("<Part><PartNumber>", number, "</PartNumber><ETag>", aws::escape_xml(etag),
                    "</ETag></Part>");
  }
  return text + "</CompleteMultipartUpload>";
}

// An object's ETag is the MD5 of its parts' ETags, and then their count. Where a server makes it
// otherwise, the failure stands.
bool Upload::has_appeared(const wm::Access& access) const {
  wm::Builder tags;
  for (const auto& [number, etag] : etags_) tags.put(http::from_hex(http::trim(etag, "\"")));
  std::array<std::uint8_t, 16> md5{};
  EVP_Digest(tags.bytes().data(), tags.bytes().size(), md5.data(), nullptr, EVP_md5(), nullptr);
  const std::string ours = http::hex(md5) + (etags_.empty() ? "" : wm::cat('-', etags_.size()));
  const http::Reply reply = service_.client().send(access, service_.request("HEAD", object_));
  return reply.is_success() && http::trim(reply.header("etag"), "\"") == ours;
}

http::Request Upload::completion(const std::string& parts) const {
  http::Request request =
      service_.request("POST", object_, {{"uploadId", id_}}, wm::as_bytes(parts));
  request.headers["content-type"] = "application/xml";
  // S3 answers 200 and then sends blanks while it works, so a reply may end with no outcome.
  request.is_transient = [usual = request.is_transient](const http::Reply& reply) {
    return usual(reply) || (reply.is_success() && aws::parse_xml(reply.body).root.empty());
  };
  return request;
}

void Upload::publish(const wm::Access& access) {
  const std::string parts = list_of_parts();
  http::Request request = etags_.empty() ? service_.request("PUT", object_) : completion(parts);
  if (!may_replace_) request.headers["if-none-match"] = "*";
  unsigned attempts = 0;
  request.prepare = [&, sign = request.prepare](const wm::Access& same, http::Request& attempt) {
    ++attempts;
    sign(same, attempt);
  };
  http::Reply reply = service_.client().send(access, request);
  // Some stores have no conditional writes. The host has looked for the object at the start.
  if (reply.status == 501 && request.headers.erase("if-none-match") != 0) {
    reply = service_.client().send(access, request);
  }
  // An attempt whose reply was lost may have done it.
  const std::string code = error_code(reply);
  const bool is_taken = reply.status == 412 || code == "PreconditionFailed";
  const bool is_over =
      is_taken || reply.status == 409 || reply.status == 404 || code == "NoSuchUpload";
  if (attempts == 1 || !is_over || !has_appeared(access)) {
    if (is_taken && !may_replace_)
      wm::fail(WM_USAGE, "it has come to exist; use --force to replace it");
    service_.require_success(reply);
    if (!etags_.empty()) service_.expect(reply, "CompleteMultipartUploadResult");
  }
  if (!etags_.empty()) id_.clear();
}

void Upload::discard(const wm::Access& access) {
  if (id_.empty()) return;
  const http::Reply reply =
      service_.client().send(access, service_.request("DELETE", object_, {{"uploadId", id_}}));
  if (reply.status != 404) service_.require_success(reply);
}

}  // namespace s3
