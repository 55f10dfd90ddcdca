#include "pickle.hpp"

#include <map>

namespace pytorch::pickle {
namespace {

constexpr std::uint64_t kMaxInstructions = std::uint64_t{1} << 23;
constexpr std::uint64_t kMaxObjects = std::uint64_t{1} << 21;
constexpr std::uint64_t kMaxText = std::uint64_t{64} << 10;
constexpr std::uint64_t kMaxGlobalName = 256;

/// The opcodes that Python writes for protocols 2 to 5, under the names of its `pickletools`.
// clang-format off
enum Opcode : std::uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kBinBytes = 'B',
  kShortBinBytes = 'C', kBinFloat = 'G', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M',
  kNone = 'N', kBinPersId = 'Q', kReduce = 'R', kBinString = 'T', kShortBinString = 'U',
  kBinUnicode = 'X', kEmptyList = ']', kAppend = 'a', kBuild = 'b', kGlobal = 'c', kAppends = 'e',
  kBinGet = 'h', kLongBinGet = 'j', kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's', kTuple = 't',
  kSetItems = 'u', kEmptyDict = '}', kProto = 0x80, kNewObj = 0x81, kTuple1 = 0x85, kTuple2 = 0x86,
  kTuple3 = 0x87, kNewTrue = 0x88, kNewFalse = 0x89, kLong1 = 0x8A, kLong4 = 0x8B,
  kShortBinUnicode = 0x8C, kBinUnicode8 = 0x8D, kBinBytes8 = 0x8E, kEmptySet = 0x8F,
  kAddItems = 0x90, kFrozenSet = 0x91, kNewObjEx = 0x92, kStackGlobal = 0x93, kMemoize = 0x94,
  kFrame = 0x95, kByteArray8 = 0x96,
};
// clang-format on

class Machine {
 public:
  Machine(const wm::Source& source, wm_extent range, Graph& graph)
      : in_(source, range.offset), range_(range), graph_(graph) {}

  void run() {
    for (std::uint64_t count = 0; count < kMaxInstructions; ++count) {
      if (in_.position() >= range_.offset + range_.size) refuse("it ends without STOP");
      const std::uint8_t opcode = in_.u8();
      if (opcode == kStop) {
        graph_.root = top();
        return;
      }
      execute(opcode);
    }
    refuse("it has more than ", kMaxInstructions, " instructions");
  }

 private:
  using Items = std::vector<const Object*>;

  void execute(std::uint8_t opcode) {
    // clang-format off
    switch (opcode) {
      case kProto: return in_.skip(1);
      case kFrame: return in_.skip(8);

      case kNone: return push({Kind::kNone});
      case kNewTrue: return push({Kind::kBool, 1});
      case kNewFalse: return push({Kind::kBool, 0});
      case kBinInt1: return push({Kind::kInteger, in_.u8()});
      case kBinInt2: return push({Kind::kInteger, in_.u16()});
      case kBinInt: return push_integer(4);
      case kLong1: return push_integer(in_.u8());
      case kLong4: return push_integer(in_.u32());
      case kBinFloat: return push({Kind::kFloat, std::int64_t(__builtin_bswap64(in_.u64()))});
      case kShortBinUnicode: case kShortBinString: return push_text(Kind::kText, in_.u8());
      case kBinUnicode: case kBinString: return push_text(Kind::kText, in_.u32());
      case kBinUnicode8: return push_text(Kind::kText, in_.u64());
      case kShortBinBytes: return push_text(Kind::kBytes, in_.u8());
      case kBinBytes: return push_text(Kind::kBytes, in_.u32());
      case kBinBytes8: case kByteArray8: return push_text(Kind::kBytes, in_.u64());

      case kEmptyTuple: case kEmptyList: return push({Kind::kList});
      case kEmptyDict: return push({Kind::kDict});
      case kTuple1: case kTuple2: case kTuple3: return push(Kind::kList, pop(opcode - kTuple1 + 1));
      case kTuple: return push(Kind::kList, pop_marked());
      case kAppend: return extend(Kind::kList, pop(1));
      case kAppends: return extend(Kind::kList, pop_marked());
      case kSetItem: return extend(Kind::kDict, pop(2));
      case kSetItems: return extend(Kind::kDict, pop_marked());
      case kFrozenSet: pop_marked(); [[fallthrough]];
      case kEmptySet: return push({Kind::kOpaque, 0, "set"});

      case kGlobal: { const std::string module = line(); return push_global(module, line()); }
      case kStackGlobal: { const Items name = pop(2); return push_global(name[0]->text, name[1]->text); }
      case kNewObjEx: pop(1); [[fallthrough]];
      case kReduce: case kNewObj: return push(Kind::kCall, pop(2));
      case kBinPersId: return push(Kind::kPersistent, pop(1));

      case kMark: return marks_.push_back(stack_.size());
      // BUILD hands an object its state, which only its class could make sense of.
      case kBuild: case kPop: pop(1); return;
      case kAddItems: case kPopMark: pop_marked(); return;
      case kBinPut: return remember(in_.u8());
      case kLongBinPut: return remember(in_.u32());
      case kMemoize: return remember(memo_.size());
      case kBinGet: return recall(in_.u8());
      case kLongBinGet: return recall(in_.u32());
      default: refuse("opcode ", opcode, " is not one that protocols 2 to 5 use");
    }
    // clang-format on
  }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    wm::damaged("the pickle cannot be read at its byte ", in_.position() - range_.offset, ": ",
                pieces...);
  }

  void push(Object object) {
    if (graph_.objects.size() == kMaxObjects) refuse("it has more than ", kMaxObjects, " objects");
    stack_.push_back(&graph_.objects.emplace_back(std::move(object)));
  }
  void push(Kind kind, Items items) { push({.kind = kind, .items = std::move(items)}); }

  /// Little-endian two's complement.
  void push_integer(std::uint64_t size) {
    if (size > sizeof(std::int64_t)) return pass_over(size, "huge integer");
    const wm::Bytes bytes = in_.take(size);
    std::int64_t value = size != 0 && bytes.back() >= 0x80 ? -1 : 0;
    wm::copy(bytes, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
    push({Kind::kInteger, value});
  }
  void push_text(Kind kind, std::uint64_t size) {
    if (size > kMaxText) return pass_over(size, "long string");
    push({kind, 0, std::string(in_.text(size))});
  }
  void pass_over(std::uint64_t size, const char* what) {
    if (size > range_.size) refuse("a value of ", size, " bytes is longer than the pickle");
    in_.skip(size);
    push({Kind::kOpaque, 0, what});
  }
  void push_global(std::string_view module, std::string_view name) {
    check_name(std::max(module.size(), name.size()));
    push({Kind::kGlobal, 0, wm::cat(module, ".", name)});
  }
  std::string line() {
    std::string text;
    for (char c = 0; (c = static_cast<char>(in_.u8())) != '\n'; text += c) check_name(text.size());
    return text;
  }
  void check_name(std::size_t size) const {
    if (size > kMaxGlobalName) refuse("a name is longer than ", kMaxGlobalName, " bytes");
  }

  /// An instance that is given items is a list or a dict, whatever its class: OrderedDict is one.
  void extend(Kind kind, const Items& items) {
    Object& target = *top();
    if (target.kind == Kind::kCall) target = {kind};
    if (target.kind != kind) refuse("items are added to something that cannot hold them");
    if (kind == Kind::kDict && items.size() % 2 != 0) refuse("a key has no value");
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void require(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) refuse("the stack is empty");
  }
  [[nodiscard]] Object* top() const {
    require(1);
    return stack_.back();
  }
  Items pop(std::size_t count) {
    require(count);
    Items items(stack_.end() - std::ptrdiff_t(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  Items pop_marked() {
    if (marks_.empty()) refuse("there is no MARK");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void remember(std::uint64_t key) {
    if (memo_.size() == kMaxObjects) refuse("it remembers more than ", kMaxObjects, " objects");
    memo_[key] = top();
  }
  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) refuse("nothing is remembered under ", key);
    stack_.push_back(found->second);
  }

  wm::SourceCursor in_;
  wm_extent range_;
  Graph& graph_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Object*> memo_;
};

}  // namespace

Graph load(const wm::Source& source, wm_extent range) {
  Graph graph;
  Machine(source, range, graph).run();
  return graph;
}

}  // namespace pytorch::pickle
