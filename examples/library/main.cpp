// Packs a model, checks the archive against it, and reads one tensor back.
#include <weightmill/weightmill.hpp>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 4) throw weightmill::Error(WM_USAGE, "usage: pack-and-read MODEL ARCHIVE TENSOR");
  const std::string source = argv[1];
  const std::string archive = argv[2];

  weightmill::convert({.inputs = {source}, .output = archive});
  const auto failures = weightmill::verify({.inputs = {archive}, .against = {source}}).failures;
  if (!failures.empty()) throw weightmill::Error(WM_DAMAGED, failures.front().cause);

  const auto model = weightmill::Model::open({archive});
  const std::vector<std::uint8_t> bytes = model.read(argv[3]);
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
} catch (const weightmill::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
