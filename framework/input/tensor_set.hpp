// The tensors of an input as one model: under distinct names, row-major, and after the views.
#pragma once

#include <unordered_map>

#include "input/input.hpp"

namespace weightmill {

class TensorSet {
 public:
  /// `input` must outlive it. If `on_refusal` is set, a tensor that a view refuses goes there and
  /// is left out.
  TensorSet(const Input& input, std::vector<Settings> views, Host& host,
            const std::function<void(const TensorEntry&, const Error&)>& on_refusal = {});
  /// Every tensor of every file, under its own name. Names may then repeat, and find() finds none.
  static TensorSet everything_in(const Input& input, Host& host) { return {input, host}; }
  TensorSet(const TensorSet&) = delete;
  TensorSet& operator=(const TensorSet&) = delete;

  [[nodiscard]] std::span<const TensorEntry* const> entries() const { return entries_; }
  [[nodiscard]] const TensorEntry& operator[](u64 tensor) const { return *entries_[tensor]; }
  [[nodiscard]] u64 size() const { return entries_.size(); }
  [[nodiscard]] std::optional<u64> find(std::string_view name) const;

  /// Reads from a part, whose first byte has the offset 0.
  void read(u64 tensor, u64 part, u64 offset, Buffer into, Workspace& workspace) const;
  /// How many bytes from `offset` on, within the part, are best read together.
  [[nodiscard]] u64 run_length(u64 tensor, u64 part, u64 offset) const;
  /// The memory that read() takes in each workspace.
  [[nodiscard]] u64 read_memory() const;

  /// The SHA-256 of each of these tensors, on all threads. Damage goes to `on_damage`, if it is
  /// set.
  std::vector<Digest> digests(std::span<const u64> tensors, Run& run,
                              const std::function<void(u64, const Error&)>& on_damage = {}) const;

 private:
  class ComputeCall;

  TensorSet(const Input& input, Host& host);

  /// A tensor as it is stored, or as a view computes it from another.
  struct Node {
    const TensorEntry* shown;
    const TensorEntry* stored = nullptr;
    const Node* input = nullptr;
    const Settings* view = nullptr;
  };

  /// Those of the model, then those set aside. Shallow files come first, then by path.
  [[nodiscard]] std::vector<const TensorEntry*> in_order_of_precedence() const;
  std::vector<const Node*> name_tensors();
  const Node* add_stored(const TensorEntry& stored, const std::string& name);
  /// Null if the view drops the tensor.
  const Node* apply(const Settings& view, const Node& node, Arena& scratch);
  void read(const Node& node, u64 part, u64 offset, Buffer into, Workspace& workspace) const;
  void read_blocks(const Node& node, u64 first_block, Buffer into, Workspace& workspace) const;

  const Input& input_;
  std::vector<Settings> views_;
  Notes& notes_;
  std::set<std::string> labels_;
  std::deque<TensorEntry> changed_;
  std::deque<wm::Part> changed_parts_;
  std::deque<Node> nodes_;
  std::vector<const Node*> model_;
  std::vector<const TensorEntry*> entries_;
  std::unordered_map<std::string_view, u64> by_name_;
};

}  // namespace weightmill
