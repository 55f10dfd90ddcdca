// The file that `verify --manifest` takes.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

/// For VerifyRequest::tensors. It reads {"tensors": [{"name": ..., "sha256": ...}, ...]}, and
/// passes over all other keys.
std::vector<TensorDigest> read_tensor_manifest(const std::string& path,
                                               const Options& options = {});

}  // namespace weightmill
#pragma GCC visibility pop
