#include <boost/test/unit_test.hpp>

#include <array>
#include <random>
#include <set>
#include <thread>

#include "archive/chunk_cache.hpp"
#include "model/tensors/tiles.hpp"
#include "model/tensors/transposed.hpp"
#include "os/file.hpp"
#include "os/slabs.hpp"
#include "storage/remote/remote_output.hpp"
#include "storage/storages.hpp"

BOOST_AUTO_TEST_SUITE(storage)

using namespace weightmill;

struct Folder {
  ~Folder() { remove_tree(path); }

  void put(const std::string& name, std::string_view text) const {
    make_folders(parent_of(join_path(path, name)));
    File(join_path(path, name), Open::kReplace).write(wm::as_bytes(text));
  }

  std::string path = make_scratch_folder();
  Storages storages{Options{.memory_files = MemoryFiles()}};
};

BOOST_FIXTURE_TEST_CASE(every_storage_takes_bytes_in_any_order_and_shows_them_only_when_whole,
                        Folder) {
  for (const std::string& name : {join_path(path, "out"), std::string("memory://out")}) {
    const Place place = storages[name];
    const auto output = place.create(Shape::kFolder, {});
    output->create({.path = "sub/a", .size = 6});
    output->write_at(0, 3, wm::as_bytes("def"));
    output->write_at(0, 0, wm::as_bytes("abc"));
    BOOST_CHECK(place.is(Presence::kAbsent));
    output->commit();
    const std::vector<Listed> files = place.list([](const std::string&) { return false; });
    BOOST_REQUIRE_EQUAL(files.size(), 1U);
    BOOST_CHECK_EQUAL(place.under(files[0].path).read_text(6), "abcdef");

    SourceSet inputs;
    inputs.add(files[0].open());
    BOOST_CHECK_THROW(place.under("sub/a").check_replaceable({.force = true, .inputs = {&inputs}}),
                      Error);
    place.under("sub/a").check_replaceable({.force = true});
  }
}

BOOST_FIXTURE_TEST_CASE(threads_fill_one_large_file_side_by_side, Folder) {
  constexpr unsigned kThreads = 4;
  constexpr u64 kPiece = 700'001;
  std::string text(11 * kMiB + 5, '\0');
  for (u64 i = 0; i < text.size(); i += 251) text[i] = static_cast<char>(i / 251 % 255 + 1);
  for (const u64 spare_memory : {u64{0}, kGiB}) {
    const Place place = storages[cat(path, "/out", spare_memory)];
    const auto output = place.create(Shape::kFile, {});
    if (!output->takes_any_order()) return;
    output->prepare({text.size(), true, kThreads, spare_memory});
    std::atomic<u64> next = 0;
    const auto fill = [&] {
      for (u64 offset = next++ * kPiece; offset < text.size(); offset = next++ * kPiece) {
        output->write_at(0, offset, wm::as_bytes(std::string_view(text).substr(offset, kPiece)));
      }
    };
    std::array<std::thread, kThreads> threads;
    for (std::thread& thread : threads) thread = std::thread(fill);
    for (std::thread& thread : threads) thread.join();
    output->commit();
    BOOST_CHECK(place.read_text(kGiB) == text);
  }
}

BOOST_AUTO_TEST_CASE(claims_on_slabs_never_overlap_and_their_memory_is_used_again) {
  Slabs slabs;
  std::deque<Slabs::Claim> live;
  std::set<std::uintptr_t> megabytes;
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    Slabs::Claim claim(slabs, 3 * kMiB);
    for (const Slabs::Claim& other : live) {
      BOOST_REQUIRE(!contains(claim.bytes(), other.bytes().first(1)));
      BOOST_REQUIRE(!contains(other.bytes(), claim.bytes().first(1)));
    }
    claim.settle(1 + random() % (2 * kMiB));
    megabytes.insert(reinterpret_cast<std::uintptr_t>(claim.bytes().data()) / kMiB);
    live.push_back(std::move(claim));
    if (live.size() > 10) live.pop_front();
  }
  BOOST_CHECK(kExactBuffers || megabytes.size() < 40);
}

BOOST_FIXTURE_TEST_CASE(a_file_that_is_not_held_open_is_never_taken_for_its_replacement, Folder) {
  constexpr int kFiles = 200;
  for (int file = 0; file < kFiles; ++file) {
    put(cat("old/", file), "old");
    put(cat("new/", file), "new");
  }
  std::vector<SharedSource> sources;
  sources.reserve(kFiles);
  for (int file = 0; file < kFiles; ++file)
    sources.push_back(storages[cat(path, "/old/", file)].open().file);
  BOOST_REQUIRE(rename_entry(path + "/old", path + "/older", false));
  BOOST_REQUIRE(rename_entry(path + "/new", path + "/old", false));
  int refused = 0;
  for (const SharedSource& source : sources) {
    std::array<std::uint8_t, 3> bytes{};
    try {
      source->read(0, bytes);
      BOOST_CHECK_EQUAL(wm::as_text(bytes), "old");
    } catch (const Error&) {
      ++refused;
    }
  }
  BOOST_CHECK(refused > 0 && refused < kFiles);
}

BOOST_FIXTURE_TEST_CASE(a_file_that_is_held_open_may_be_unlinked_and_not_rewritten, Folder) {
  put("a", "old");
  put("b", "old");
  const SharedSource unlinked = storages[path + "/a"].open().file;
  const SharedSource rewritten = storages[path + "/b"].open().file;
  remove_file(path + "/a");
  put("b", "newer");
  unlinked->require_unchanged();
  BOOST_CHECK_THROW(unlinked->require_still_there(), Error);
  BOOST_CHECK_THROW(rewritten->require_unchanged(), Error);
}

/// How often chunks are decoded when each of them is read a hundred times, in turn.
int decodes_of(u64 chunks, u64 spare_memory) {
  Resources resources(Options{});
  resources.spare_memory = spare_memory;
  const ChunkCache cache(resources);
  int decodes = 0;
  for (u64 read = 0; read < 100 * chunks; ++read) {
    const auto number = static_cast<std::uint8_t>(read % chunks);
    const auto decode = [&](Buffer into) {
      ++decodes;
      std::fill(into.begin(), into.end(), number);
    };
    std::array<std::uint8_t, 1> byte{};
    cache.read({{1, 0, number}, 16, 2 * kMiB, decode}, 5, byte);
    BOOST_REQUIRE_EQUAL(byte[0], number);
  }
  return decodes;
}

BOOST_AUTO_TEST_CASE(the_cache_grows_to_what_is_read_in_turn_within_its_bounds) {
  BOOST_CHECK_EQUAL(decodes_of(2, 0), 2);
  BOOST_CHECK_LE(decodes_of(8, kGiB), 16);
  BOOST_CHECK_EQUAL(decodes_of(8, 4 * kMiB), 800);
  BOOST_CHECK_EQUAL(decodes_of(64, kGiB), 6400);
}

BOOST_AUTO_TEST_CASE(a_tile_fills_its_own_items_of_any_run) {
  const std::array<u64, 3> whole{3, 4, 5};
  const std::array<u64, 3> start{1, 1, 2};
  const std::array<u64, 3> shape{2, 2, 3};
  std::vector<std::uint8_t> expected(60);
  std::vector<std::uint8_t> items;
  for (std::uint8_t item = 0; item < 60; ++item) {
    if (item / 20 >= 1 && item / 5 % 4 >= 1 && item / 5 % 4 < 3 && item % 5 >= 2)
      items.push_back(expected[item] = item);
  }
  const auto read = [&](u64 offset, Buffer into) {
    wm::copy(Bytes(items).subspan(offset, into.size()), into);
  };
  Arena arena;
  for (u64 first = 0; first < 60; ++first) {
    for (u64 count = 1; first + count <= 60; ++count) {
      std::vector<std::uint8_t> run(count);
      place_tile({whole, start, shape, 1, read}, first, run, arena);
      BOOST_REQUIRE(same_bytes(run, Bytes(expected).subspan(first, count)));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_transposed_tensor_is_read_from_its_storage_once) {
  const std::array<u64, 2> shape{1031, 1100};
  const std::array<u64, 2> strides{1, 1031};
  u64 bytes_read = 0;
  // Each item is its own place in the storage.
  const StridedTensor tensor{shape, strides, sizeof(u64), [&](u64 offset, Buffer into) {
                               for (u64 done = 0; done < into.size(); done += sizeof(u64)) {
                                 const u64 place = (offset + done) / sizeof(u64);
                                 std::memcpy(&into[done], &place, sizeof place);
                               }
                               bytes_read += into.size();
                             }};
  BOOST_REQUIRE(Transposer::is_needed_for(tensor));
  const Transposer transposer;
  Arena arena;
  std::vector<u64> run(shape[0] * 100);
  u64 wrong = 0;
  for (u64 first = 0; first < shape[0] * shape[1]; first += run.size()) {
    transposer.read(&tensor, tensor, first,
                    {reinterpret_cast<std::uint8_t*>(run.data()), sizeof(u64) * run.size()}, arena);
    for (u64 item = first; item < first + run.size(); ++item) {
      wrong += run[item - first] != item / shape[1] + item % shape[1] * shape[0] ? 1 : 0;
    }
  }
  BOOST_CHECK_EQUAL(wrong, 0U);
  BOOST_CHECK_EQUAL(bytes_read, shape[0] * shape[1] * sizeof(u64));
}

BOOST_AUTO_TEST_CASE(parts_stay_small_up_to_the_likely_size_and_leave_room_beyond_it) {
  wm_storage table{};
  table.part_bytes = 8 * kMiB;
  table.max_parts = 10000;
  for (const u64 likely : {u64{0}, u64{260'000'000'000}, u64{1'400'000'000'000}}) {
    u64 total = 0;
    for (u64 part = 0; part < table.max_parts; ++part) {
      const u64 size = part_size(table, part, WM_SIZE_UNKNOWN, likely);
      const u64 most = total < likely ? likely / 8999 : 4096 * kMiB;
      BOOST_REQUIRE(size >= table.part_bytes && size <= most);
      total += size;
    }
    BOOST_CHECK_GE(total, std::max<u64>(2 * likely, 1'000'000'000'000));
  }
}

BOOST_AUTO_TEST_SUITE_END()
