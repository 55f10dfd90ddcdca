#include "base/hash.hpp"

// Only the older interface shows the state of a SHA-256. It runs the same code, and a static link
// takes a few kilobytes for it where the newer one takes all of OpenSSL.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <xxhash.h>
#ifdef WEIGHTMILL_XXH_DISPATCH
#include <xxh_x86dispatch.h>  // Chooses AVX2 or AVX-512 at run time, under the same names.
#endif

namespace weightmill {
namespace {

void check_openssl(int result) {
  if (result != 1) fail(WM_ENVIRONMENT, "OpenSSL cannot compute a digest");
}

}  // namespace

u64 xxh3(Bytes bytes, u64 seed) {
  // The dispatcher picks its code on first use, without a lock.
  [[maybe_unused]] static const u64 first = XXH3_64bits(std::array<char, 256>{}.data(), 256);
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

RunningXxh3::RunningXxh3()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  xxh3({});  // Starts the dispatcher.
  reset();
}

void RunningXxh3::reset() { XXH3_64bits_reset(state_.get()); }

void RunningXxh3::update(Bytes bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

u64 RunningXxh3::value() const { return XXH3_64bits_digest(state_.get()); }

Sha256::Sha256() : context_(new SHA256_CTX, [](SHA256_CTX* context) { delete context; }) {
  check_openssl(SHA256_Init(context_.get()));
}

Sha256::Sha256(const Sha256State& state) : Sha256() {
  const u64 pending = state.offset % Sha256State::kBlockBytes;
  const u64 bits = 8 * (state.offset - pending);
  std::memcpy(context_->h, state.words.data(), sizeof context_->h);
  context_->Nl = static_cast<SHA_LONG>(bits);
  context_->Nh = static_cast<SHA_LONG>(bits >> 32);
  update(Bytes(state.pending).first(pending));
}

void Sha256::update(Bytes bytes) {
  check_openssl(SHA256_Update(context_.get(), bytes.data(), bytes.size()));
}

Sha256State Sha256::state() const {
  Sha256State state{(u64{context_->Nh} << 32 | context_->Nl) / 8};
  std::memcpy(state.words.data(), context_->h, sizeof context_->h);
  std::memcpy(state.pending.data(), context_->data, context_->num);
  return state;
}

Digest Sha256::finish() {
  Digest digest{};
  check_openssl(SHA256_Final(digest.data(), context_.get()));
  return digest;
}

Sha1::Sha1() : context_(new SHA_CTX, [](SHA_CTX* context) { delete context; }) {
  check_openssl(SHA1_Init(context_.get()));
}

void Sha1::update(Bytes bytes) {
  check_openssl(SHA1_Update(context_.get(), bytes.data(), bytes.size()));
}

std::array<std::uint8_t, 20> Sha1::finish() {
  std::array<std::uint8_t, 20> digest{};
  check_openssl(SHA1_Final(digest.data(), context_.get()));
  return digest;
}

}  // namespace weightmill
