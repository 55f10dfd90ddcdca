#include "os/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace weightmill {
namespace {

constexpr u64 kPage = 4 * kKiB;
constexpr u64 kHugePage = 2 * kMiB;
constexpr u64 kLargeBuffer = 256 * kKiB;

// Large buffers are mapped: malloc would keep each one that is outgrown, and huge pages save
// most of the cost of first touching them.
constexpr bool is_mapped(u64 capacity) { return !kExactBuffers && capacity >= kLargeBuffer; }

}  // namespace

void Block::Release::operator()(std::uint8_t* data) const {
  if (is_mapped(capacity)) {
    munmap(data, capacity);
  } else {
    std::free(data);
  }
}

Buffer Block::resize(u64 size) {
  if (size > 1024 * kGiB) throw std::bad_alloc();
  if (!data_ || size > data_.get_deleter().capacity || (kExactBuffers && size != size_)) {
    data_.reset();
    size_ = 0;
    void* data = nullptr;
    u64 capacity = std::max<u64>(size, 1);
    if (is_mapped(capacity)) {
      capacity = round_up(capacity, capacity > kMiB ? kHugePage : kLargeBuffer);
      data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (data == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
      if (capacity >= kHugePage) madvise(data, capacity, MADV_HUGEPAGE);
    } else if (posix_memalign(&data, capacity >= kLargeBuffer ? kPage : kAlignment, capacity) !=
               0) {
      throw std::bad_alloc();
    }
    data_ = {static_cast<std::uint8_t*>(data), Release{capacity}};
  }
  size_ = size;
  return bytes();
}

Buffer Arena::allocate(u64 size) {
  if (live_.empty() && !kExactBuffers && main_.bytes().size() < peak_) main_.resize(peak_);
  Allocation allocation;
  const u64 room = main_.bytes().size();
  if (used_ < room && size <= room - used_) {
    allocation.bytes = main_.bytes().subspan(used_, size);
  } else {
    allocation.bytes = allocation.overflow.resize(size);
  }
  live_.push_back(std::move(allocation));
  used_ += round_up(size, kAlignment);
  peak_ = std::max(peak_, used_);
  return live_.back().bytes;
}

void Arena::rewind(std::size_t depth) {
  for (; live_.size() > depth; live_.pop_back()) {
    used_ -= round_up(live_.back().bytes.size(), kAlignment);
  }
}

bool Arena::holds(Bytes bytes) const {
  return std::any_of(live_.rbegin(), live_.rend(),
                     [&](const Allocation& live) { return contains(live.bytes, bytes); });
}

bool contains(Bytes outer, Bytes inner) {
  const auto skipped = reinterpret_cast<std::uintptr_t>(inner.data()) -
                       reinterpret_cast<std::uintptr_t>(outer.data());
  return skipped <= outer.size() && inner.size() <= outer.size() - skipped;
}

bool same_bytes(Bytes a, Bytes b) { return wm::as_text(a) == wm::as_text(b); }

}  // namespace weightmill
