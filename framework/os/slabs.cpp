#include "os/slabs.hpp"

#include <algorithm>

namespace weightmill {

Slabs::Slab& Slabs::find_room(u64 size) {
  Slab* empty = nullptr;
  for (Slab& slab : slabs_) {
    if (slab.claims == 0 && empty == nullptr) empty = &slab;
    if (slab.claims == 0 || slab.is_taken) continue;
    const u64 capacity = slab.block.bytes().size();
    if (slab.used + size <= capacity) return slab;
    slab.used = capacity;  // Or small claims in its last bytes would hold on to all of it.
  }
  if (empty == nullptr) empty = &slabs_.emplace_back();
  empty->block.resize(std::max(size, kSlabBytes));
  empty->used = 0;
  return *empty;
}

Slabs::Claim::Claim(Slabs& slabs, u64 size) : slabs_(&slabs) {
  const std::scoped_lock lock(slabs.mutex_);
  slab_ = &slabs.find_room(size);
  slab_->is_taken = true;
  ++slab_->claims;
  bytes_ = slab_->block.bytes().subspan(slab_->used, size);
}

Slabs::Claim& Slabs::Claim::operator=(Claim&& other) noexcept {
  std::swap(slabs_, other.slabs_);
  std::swap(slab_, other.slab_);
  std::swap(bytes_, other.bytes_);
  std::swap(is_settled_, other.is_settled_);
  return *this;
}

Slabs::Claim::~Claim() {
  if (slab_ == nullptr) return;
  const std::scoped_lock lock(slabs_->mutex_);
  if (!is_settled_) slab_->is_taken = false;
  if (--slab_->claims == 0 && slab_->block.bytes().size() > kSlabBytes) slab_->block = {};
}

void Slabs::Claim::settle(u64 size) {
  if (slab_ == nullptr) return;
  const std::scoped_lock lock(slabs_->mutex_);
  bytes_ = bytes_.first(size);
  slab_->used += round_up(size, kAlignment);
  slab_->is_taken = false;
  is_settled_ = true;
}

}  // namespace weightmill
