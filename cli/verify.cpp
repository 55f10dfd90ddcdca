#include "command.hpp"
#include "io/file.hpp"

namespace weightmill::cli {
namespace {

/// Reads {"tensors": [{"name": ..., "sha256": ...}, ...]}, and passes over all other keys.
std::vector<TensorDigest> read_tensor_manifest(const std::string& path) {
  constexpr int kDeepest = 64;
  using Event = nlohmann::json::parse_event_t;
  const auto keep = [&](int depth, Event event, const nlohmann::json& value) {
    if (depth > kDeepest) damaged(quote(path), " nests past the limit of ", kDeepest, " levels");
    return event != Event::key || value == (depth == 1 ? "tensors" : "name") ||
           (depth > 1 && value == "sha256");
  };
  nlohmann::json manifest;
  try {
    manifest = nlohmann::json::parse(read_text_file(path, kGiB), keep);
  } catch (const nlohmann::json::exception& error) {
    damaged(quote(path), " is not valid JSON: ", error.what());
  }
  if (!manifest.contains("tensors") || !manifest["tensors"].is_array() ||
      manifest["tensors"].empty()) {
    damaged(quote(path), " lists no \"tensors\"");
  }
  std::vector<TensorDigest> rows;
  for (nlohmann::json& row : manifest["tensors"]) {
    if (!row.is_object() || !row["name"].is_string() || !row["sha256"].is_string()) {
      damaged(quote(path), ": tensor ", rows.size() + 1, " lacks a \"name\" or a \"sha256\"");
    }
    rows.push_back({row["name"].get<std::string>(), row["sha256"].get<std::string>()});
  }
  return rows;
}

std::string verdict(const VerifyRequest& request, const VerifyResult& result) {
  if (!result.failures.empty()) return "FAILED: " + counted(result.failures.size(), "problem");
  Names proofs;
  if (!request.tensors || !request.against.empty()) {
    proofs.push_back(
        cat(counted(result.files, "file"), " (", result.digests, " checked by SHA-256)",
            request.against.empty() ? "" : " identical with " + quote(request.against)));
  }
  if (request.tensors) proofs.push_back(counted(result.tensors, "tensor") + " as in the manifest");
  return "OK: " + join(proofs);
}

int run_verify(const Arguments& arguments, Console& console) {
  VerifyRequest request{.inputs = arguments.inputs(),
                        .against = arguments.text("against"),
                        .exclude = arguments.list("exclude"),
                        .part = arguments.part()};
  if (arguments.has("manifest")) request.tensors = read_tensor_manifest(arguments.text("manifest"));

  const VerifyResult result = verify(request, arguments.options(console));
  Json failures = Json::array();
  for (const Failure& failure : result.failures) {
    console.error(failure.cause);
    failures.push_back({{"name", valid_utf8(failure.name)}, {"cause", failure.cause}});
  }
  if (arguments.has("json")) {
    console.print_json({{"ok", failures.empty()},
                        {"bytes", result.bytes},
                        {"files", result.files},
                        {"digests", result.digests},
                        {"tensors", result.tensors},
                        {"seconds", result.seconds},
                        {"failures", failures}});
  } else {
    console.summary(cat(verdict(request, result), ", ", format_size(result.bytes), ", ",
                        time_and_rate(result.bytes, result.seconds)));
  }
  return failures.empty() ? 0 : 1;
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Check an archive or a model without writing anything",
          "INPUT... [--against SOURCE] [--manifest FILE]",
          "  weightmill verify model.mill\n"
          "  weightmill verify model.mill --against model/\n"
          "  weightmill verify model/ --manifest NATIVE_MANIFEST.json\n",
          with_work_flags(
              {{"against", "SOURCE", "also compare every byte with this folder or file"},
               {"manifest", "FILE", "check the SHA-256 of the tensors that this JSON lists"},
               {"exclude", "GLOB", "leave out these files", true},
               {"part", "I/N", "check only share I of N, from 1"}}),
          run_verify};
}

}  // namespace weightmill::cli
