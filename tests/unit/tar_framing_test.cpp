// The framing of .mill archives, with a stand-in for the host whose records mean nothing.
#include <boost/test/unit_test.hpp>

#include "loader/call.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(tar_framing)

/// What goes into an archive or comes out. Record n holds file n.
struct Content {
  std::string manifest;
  std::vector<std::string> records;
  std::string summary;

  bool operator==(const Content&) const = default;
};

const weightmill::Plugin& tar() {
  return rig::bundled().require("tar", weightmill::Role::kArchive);
}

struct CallParts {
  weightmill::Arena arena;
  weightmill::Notes notes;
};

struct StandIn : CallParts, weightmill::PluginCall {
  StandIn() : PluginCall(tar(), nullptr, arena, notes) {}
  static StandIn& of(wm_call* call) { return static_cast<StandIn&>(*call); }

  static wm_status read(wm_call* call, std::uint64_t offset, wm_buffer into) {
    return serve<StandIn>(call, [&](StandIn& self) {
      BOOST_REQUIRE(!self.pipe || offset == self.position);
      wm::Cursor bytes(wm::as_bytes(self.source));
      bytes.take(offset);
      wm::copy(bytes.take(into.size), wm::from_abi(into));
      self.position = offset + into.size;
    });
  }

  Content content;
  std::string written;
  std::string_view source;
  bool pipe = false;
  std::uint64_t position = 0;
};

std::string write(const Content& content) {
  StandIn host;
  host.content = content;
  auto writing = wm::detail::sized_struct<wm_writing>();
  writing.manifest = [](wm_call* call, wm_bytes* out) -> wm_status {
    *out = wm::to_abi(wm::as_bytes(StandIn::of(call).content.manifest));
    return WM_OK;
  };
  writing.summary = [](wm_call* call, wm_bytes* out) -> wm_status {
    *out = wm::to_abi(wm::as_bytes(StandIn::of(call).content.summary));
    return WM_OK;
  };
  writing.next = [](wm_call* call, wm_piece* piece) -> wm_status {
    StandIn& self = StandIn::of(call);
    if (self.position == self.content.records.size()) return WM_DECLINED;
    piece->holds = {self.position, 0, 0, 1};
    piece->bytes = wm::to_abi(wm::as_bytes(self.content.records[self.position++]));
    return WM_OK;
  };
  writing.write = [](wm_call* call, std::uint64_t, wm_bytes bytes) -> wm_status {
    StandIn::of(call).written += wm::as_text(wm::from_abi(bytes));
    return WM_OK;
  };
  host.finish(tar().writer.value().write(&host, &writing));
  return std::move(host.written);
}

/// A record that was not found is empty.
Content read(std::string_view archive, std::uint32_t mode, bool pipe = false) {
  StandIn host;
  host.source = archive;
  host.pipe = pipe;
  const wm_source source{
      sizeof(wm_source), {}, pipe ? WM_SIZE_UNKNOWN : archive.size(), StandIn::read};
  auto out = wm::detail::sized_struct<wm_contents>();
  out.mode = mode;
  out.set_manifest = [](wm_call* call, wm_bytes bytes) -> wm_status {
    StandIn::of(call).content.manifest = wm::as_text(wm::from_abi(bytes));
    return WM_OK;
  };
  out.set_summary = [](wm_call* call, wm_bytes bytes) -> wm_status {
    StandIn::of(call).content.summary = wm::as_text(wm::from_abi(bytes));
    return WM_OK;
  };
  out.add_record = [](wm_call* call, const wm_range* holds, wm_extent record) {
    std::vector<std::string>& records = StandIn::of(call).content.records;
    BOOST_REQUIRE_LE(records.size(), holds->index);
    records.resize(holds->index);
    std::string& bytes = records.emplace_back(record.size, '\0');
    return StandIn::read(call, record.offset,
                         {reinterpret_cast<std::uint8_t*>(bytes.data()), bytes.size()});
  };
  host.finish(tar().archive.value().open(&host, &source, &out));
  return std::move(host.content);
}

/// The sentence with which reading fails as damage, or nothing.
std::string damage(std::string_view archive, std::uint32_t mode, bool pipe = false) {
  try {
    read(archive, mode, pipe);
  } catch (const wm::Error& error) {
    if (error.status() == WM_DAMAGED) return error.what();
  }
  return "";
}

Content small() { return {"the manifest", {"first record", "second record"}, "the summary"}; }

BOOST_AUTO_TEST_CASE(every_way_of_reading_gives_back_what_was_written) {
  const Content two_full_tables{"m", std::vector<std::string>(65537, "r"), "s"};
  const Content too_compressible{std::string(4 << 20, 'm'), {}, "s"};
  BOOST_CHECK(read(write(two_full_tables), WM_OPEN_THOROUGH) == two_full_tables);
  for (const Content& content : {small(), too_compressible}) {
    const std::string archive = write(content);
    for (const std::uint32_t mode : {WM_OPEN_QUICK, WM_OPEN_THOROUGH, WM_OPEN_SALVAGE}) {
      BOOST_CHECK(read(archive, mode) == content);
    }
    BOOST_CHECK(read(archive, WM_OPEN_QUICK, true) == content);
  }
}

BOOST_AUTO_TEST_CASE(a_flip_in_any_byte_of_framing_is_damage_and_salvage_gets_past_it) {
  const Content content = small();
  const std::string whole = write(content);
  BOOST_CHECK_EQUAL(whole.size(), 5120U);
  const std::size_t records = whole.find("first record");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (at == records) at += content.records[0].size() + content.records[1].size();
    std::string archive = whole;
    archive[at] = static_cast<char>(archive[at] ^ 1 << at % 8);
    BOOST_REQUIRE(!damage(archive, WM_OPEN_THOROUGH, at % 2 == 0).empty());
    const Content found = read(archive, WM_OPEN_SALVAGE);
    BOOST_REQUIRE(found.records == content.records);
    BOOST_REQUIRE(found.manifest == content.manifest || found.summary == content.summary);
  }
}

BOOST_AUTO_TEST_CASE(a_cut_anywhere_is_called_truncated) {
  const std::string whole = write(small());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const std::string_view cut = std::string_view(whole).substr(0, size);
    BOOST_REQUIRE(damage(cut, WM_OPEN_QUICK, size % 3 == 1).find("truncated") != cut.npos);
  }
  BOOST_CHECK_EQUAL(damage(whole + "xyz", WM_OPEN_QUICK), "3 bytes follow the end of the archive");
}

BOOST_AUTO_TEST_CASE(an_archive_is_known_after_losing_its_first_two_blocks) {
  const auto bid = [](std::string_view path, const std::string& head) {
    return tar().archive.value().bid(wm::to_abi(path), wm::to_abi(wm::as_bytes(head)));
  };
  BOOST_CHECK_GT(bid("blob", write(small()).replace(0, 1024, 1024, '?')), 1U);
  BOOST_CHECK_EQUAL(bid("a.mill", "text"), 1U);
  BOOST_CHECK_EQUAL(bid("a.tar", "text"), 0U);
}

BOOST_AUTO_TEST_CASE(salvage_finds_packs_after_lost_bytes_but_not_those_of_a_stored_archive) {
  // Three packs: the middle record is too large to share one.
  const std::string large = write(small()) + std::string(20 << 20, 'x');
  const Content content{"outer", {"one", large, "three", "four"}, "summary"};
  std::string archive = write(content);
  BOOST_CHECK(read(archive, WM_OPEN_THOROUGH) == content);

  archive.erase(archive.find("pack-000001"), 512 + 7);
  Content expected = content;
  expected.records[1].clear();
  BOOST_CHECK(read(archive, WM_OPEN_SALVAGE) == expected);

  archive.resize(archive.find("threefour") + 8);
  expected.records.pop_back();
  expected.summary.clear();
  BOOST_CHECK(read(archive, WM_OPEN_SALVAGE) == expected);
  BOOST_CHECK(!damage(std::string_view(archive).substr(0, 1500), WM_OPEN_SALVAGE).empty());
}

BOOST_AUTO_TEST_SUITE_END()
