// What every call from the host offers: parameters, notes and scratch memory.
#pragma once

#include <weightmill/abi.h>
#include <weightmill/sdk/bytes.hpp>
#include <weightmill/sdk/error.hpp>

#include <cstddef>
#include <new>
#include <type_traits>

namespace wm {

using Type = wm_type;
inline constexpr Type kBytes{WM_TYPE_BYTES, 1, 1};

/// Whether `type` has this name.
constexpr bool is(const Type& type, std::string_view name) { return type.name == name; }
/// Whether the two agree in name and geometry. Anyone may coin a name, so a kernel that relies on
/// the size of a block asks this.
constexpr bool is(const Type& type, const Type& other) {
  return is(type, other.name) && type.block_bytes == other.block_bytes &&
         type.block_items == other.block_items;
}

namespace detail {

/// Throws when a host function has failed. The host knows the cause, so there is no sentence.
inline void check(wm_status status) {
  if (status != WM_OK) throw Error(status, "");
}

/// Whether the host knows what abi.h marks "Since 1.1".
inline bool is_since_1_1(const wm_call* call) {
  return call->struct_size > offsetof(wm_call, abi_minor) && call->abi_minor >= 1;
}

/// For what an older host would crash on, or pass over and so give a wrong result.
inline void require_1_1(const wm_call* call) {
  if (!is_since_1_1(call)) fail(WM_ENVIRONMENT, "a plugin needs weightmill 1.1 or later for this");
}

/// Runs `body`, which returns void, or false to decline, and lets nothing unwind into the host.
template <class Body>
wm_status guard(wm_call* call, Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return WM_OK;
    } else {
      return body() ? WM_OK : WM_DECLINED;
    }
  } catch (const Error& error) {
    return call->fail(call, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return call->fail(call, WM_ENVIRONMENT, "out of memory");
  } catch (const std::exception& error) {
    return call->fail(call, WM_FAULT, error.what());
  } catch (...) {
    return call->fail(call, WM_FAULT, "it threw an unknown exception");
  }
}

/// For a function that cannot decline. One that returned false would seem to have succeeded.
template <class Body>
wm_status guard_void(wm_call* call, Body body) noexcept {
  static_assert(std::is_void_v<decltype(body())>, "this function returns void, and throws to fail");
  return guard(call, body);
}

template <class Bidder>
std::uint32_t bid(wm_text path, wm_bytes head) noexcept {
  try {
    return Bidder::bid(from_abi(path), from_abi(head));
  } catch (...) {
    return 0;
  }
}

/// An ABI struct with its size set and all else zero.
template <class Struct>
Struct sized_struct() {
  Struct value{};
  value.struct_size = sizeof(Struct);
  return value;
}

}  // namespace detail

class Call {
 public:
  explicit Call(wm_call* call) : call_(call) {}

  [[nodiscard]] std::int64_t integer(std::string_view name) const { return value(name).integer; }
  [[nodiscard]] bool flag(std::string_view name) const { return value(name).integer != 0; }
  [[nodiscard]] std::string_view text(std::string_view name) const { return value(name).text; }
  [[nodiscard]] std::span<const char* const> list(std::string_view name) const {
    return {value(name).list, value(name).list_size};
  }

  /// Tells the user something. Each different sentence is shown once.
  void note(const std::string& sentence) const { call_->note(call_, sentence.c_str()); }

  /// Dirty memory, aligned to 64 bytes, that lasts until the call returns.
  template <class Item = std::uint8_t>
  [[nodiscard]] std::span<Item> scratch(std::uint64_t count) const {
    static_assert(std::is_trivially_destructible_v<Item>);
    std::uint8_t* data = call_->scratch(call_, checked_mul(count, sizeof(Item)));
    if (data == nullptr) detail::check(WM_ENVIRONMENT);
    return {reinterpret_cast<Item*>(data), count};
  }

 protected:
  [[nodiscard]] wm_call* call() const { return call_; }

 private:
  [[nodiscard]] const wm_value& value(std::string_view name) const {
    for (const wm_value* candidate : std::span(call_->values, call_->value_count)) {
      if (candidate->name == name) return *candidate;
    }
    fail(WM_FAULT, "it read the parameter '", name, "', which this call does not have");
  }

  wm_call* call_;
};

}  // namespace wm
