// A multipart upload. An empty object, which has no part, is put in one request.
#pragma once

#include "service.hpp"

namespace s3 {

class Upload final : public wm::Upload {
 public:
  Upload(Service& service, const wm::Access& access, const wm::Creating& creating);

  void send(const wm::Access& access, std::uint64_t part, wm::Bytes bytes) override;
  void publish(const wm::Access& access) override;
  void discard(const wm::Access& access) override;

 private:
  [[nodiscard]] std::string list_of_parts() const;
  /// `parts` must outlive it.
  [[nodiscard]] http::Request completion(const std::string& parts) const;
  [[nodiscard]] bool has_appeared(const wm::Access& access) const;

  Service& service_;
  Object object_;
  bool may_replace_;
  std::string id_;                              // Empty when there is nothing to abort.
  std::map<std::uint64_t, std::string> etags_;  // By S3's part number. Under the SharedStateLock.
};

}  // namespace s3
