// The C++ plugin SDK: header-only, with nothing to link. Declare a library's plugins once:
//
//   WEIGHTMILL_PLUGINS(wm::Plugin("shift", "Adds a constant to every byte")
//                          .integer("by", 1, {0, 255}, "the constant")
//                          .transform<Shift>())
#pragma once

#include <weightmill/abi.h>
#include <weightmill/sdk/archive.hpp>
#include <weightmill/sdk/convention.hpp>
#include <weightmill/sdk/reader.hpp>
#include <weightmill/sdk/relation.hpp>
#include <weightmill/sdk/step.hpp>
#include <weightmill/sdk/view.hpp>
#include <weightmill/sdk/wrap.hpp>
#include <weightmill/sdk/writer.hpp>

#include <initializer_list>
#include <memory>
#include <vector>

namespace wm {

struct Bounds {
  std::int64_t minimum;
  std::int64_t maximum;
};

/// A name, its parameters and the interfaces that it offers. All text must be constant.
class Plugin {
 public:
  Plugin(const char* name, const char* summary) : name_(name), summary_(summary) {}

  Plugin& integer(const char* name, std::int64_t initial, Bounds bounds, const char* help) {
    return param({0, WM_PARAM_INT, name, help, initial, bounds.minimum, bounds.maximum, "", {}});
  }
  Plugin& flag(const char* name, bool initial, const char* help) {
    return param({0, WM_PARAM_BOOL, name, help, initial ? 1 : 0, 0, 1, "", {}});
  }
  Plugin& text(const char* name, const char* initial, const char* help) {
    return choice(name, initial, nullptr, help);
  }
  /// `choices` reads "a,b,c".
  Plugin& choice(const char* name, const char* initial, const char* choices, const char* help) {
    return param({0, WM_PARAM_TEXT, name, help, 0, 0, 0, initial, choices});
  }
  Plugin& list(const char* name, const char* help) {
    return param({0, WM_PARAM_LIST, name, help, 0, 0, 0, "", {}});
  }

  template <class Step>
  Plugin& transform(const StepInfo& info = {}) {
    return offer_step(WM_TRANSFORM, detail::step_table<Step>(info));
  }
  template <class Step>
  Plugin& codec(const StepInfo& info = {}) {
    return offer_step(WM_CODEC, detail::step_table<Step>(info));
  }
  /// The plugin must be a transform or a codec too.
  template <class Relation>
  Plugin& relation() {
    return offer(WM_RELATION, detail::relation_table<Relation>());
  }
  template <class Wrap>
  Plugin& wrap() {
    return offer(WM_WRAP, detail::wrap_table<Wrap>());
  }
  template <class Reader>
  Plugin& reader() {
    return offer(WM_READER, detail::reader_table<Reader>());
  }
  template <class Convention>
  Plugin& convention() {
    return offer(WM_CONVENTION, detail::convention_table<Convention>());
  }
  template <class Archive>
  Plugin& archive(const ArchiveInfo& info = {}) {
    return offer(WM_ARCHIVE, detail::archive_table<Archive>(info));
  }
  template <class View>
  Plugin& view() {
    return offer(WM_VIEW, detail::view_table<View>());
  }
  template <class Writer>
  Plugin& writer(const WriterInfo& info) {
    return offer(WM_WRITER, detail::writer_table<Writer>(info));
  }

  /// Any interface, by its id and its table, such as a storage.
  template <class Table>
  Plugin& offer(const char* id, const Table& table) {
    interfaces_.push_back({id, keep(table)});
    return *this;
  }

  /// The declaration, which points into this object.
  [[nodiscard]] wm_plugin declare() const {
    return {sizeof(wm_plugin),
            static_cast<std::uint32_t>(params_.size()),
            static_cast<std::uint32_t>(interfaces_.size()),
            name_,
            summary_,
            params_.data(),
            interfaces_.data()};
  }

 private:
  template <class Struct>
  const Struct* keep(const Struct& value) {
    const std::shared_ptr<const Struct> kept(new Struct(value));
    kept_.push_back(kept);
    return kept.get();
  }
  Plugin& param(wm_param declared) {
    declared.struct_size = sizeof(wm_param);
    params_.push_back(keep(declared));
    return *this;
  }
  /// The types are copied, so that a declaration may list them in a temporary.
  Plugin& offer_step(const char* id, wm_step table) {
    table.types = keep(std::vector<Type>(table.types, table.types + table.type_count))->data();
    return offer(id, table);
  }

  const char* name_;
  const char* summary_;
  std::vector<const wm_param*> params_;
  std::vector<wm_interface> interfaces_;
  std::vector<std::shared_ptr<const void>> kept_;
};

namespace detail {

class Library {
 public:
  Library(std::initializer_list<Plugin> plugins) : plugins_(plugins) {
    for (const Plugin& plugin : plugins_) declared_.push_back(plugin.declare());
    for (const wm_plugin& plugin : declared_) pointers_.push_back(&plugin);
    library_ = {sizeof(wm_library), static_cast<std::uint32_t>(pointers_.size()), pointers_.data()};
  }
  [[nodiscard]] const wm_library* get() const { return &library_; }

 private:
  std::vector<Plugin> plugins_;
  std::vector<wm_plugin> declared_;
  std::vector<const wm_plugin*> pointers_;
  wm_library library_{};
};

}  // namespace detail
}  // namespace wm

/// Defines the library's one exported symbol from one or more wm::Plugin. The declarations are
/// never destroyed, because a thread may still use them while the process exits.
#define WEIGHTMILL_PLUGINS(...)                                                \
  extern "C" const wm_library* weightmill_plugins_v1() {                       \
    try {                                                                      \
      static const auto* const library = new wm::detail::Library{__VA_ARGS__}; \
      return library->get();                                                   \
    } catch (...) {                                                            \
      return nullptr;                                                          \
    }                                                                          \
  }
