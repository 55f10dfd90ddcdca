// Plugins of today's wrapper in a host of release 1.0, whose structs end earlier.
#include <weightmill/plugin.hpp>

#include <boost/test/unit_test.hpp>

BOOST_AUTO_TEST_SUITE(older_host)

struct OlderCall : wm_call {
  OlderCall() : wm_call{} {
    struct_size = offsetof(wm_call, abi_minor);
    abi_minor = 1;  // Past its end, where anything may lie.
    fail = [](wm_call* /*call*/, wm_status status, const char* /*sentence*/) { return status; };
  }
};

struct ViewInTwoParts {
  static void plan_model(wm::Planning& /*planning*/) {}
  static wm::ViewPlan plan(const wm::Call& /*call*/, const wm::Tensor& /*tensor*/) { return {}; }
};

struct PlainView {
  static wm::ViewPlan plan(const wm::Call& /*call*/, const wm::Tensor& /*tensor*/) { return {}; }
};

struct IdleWriter {
  static void write(wm::Writing& /*writing*/) {}
};

// The tables are empty, so a call that got through would crash.
BOOST_AUTO_TEST_CASE(a_function_that_the_host_lacks_is_an_error_of_the_environment) {
  OlderCall call;
  const wm_description description{};
  const wm_linking linking{};
  const wm_catalog catalog{};
  const wm_computing computing{};
  const wm_writing writing{};
  const auto is_refused = [&](const auto& use) {
    return wm::detail::guard(&call, [&] { static_cast<void>(use()); }) == WM_ENVIRONMENT;
  };
  const wm::Tensor hidden{.flags = WM_TENSOR_HIDDEN};
  BOOST_CHECK(is_refused([&] { wm::Description(&call, &description).omit("t", "why"); }));
  BOOST_CHECK(is_refused([&] { wm::Description(&call, &description).add(hidden, 0, 0); }));
  BOOST_CHECK(is_refused([&] { wm::Linking(&call, &linking).add(0, {}); }));
  BOOST_CHECK(is_refused([&] { wm::Linking(&call, &linking).add_tiled({}, {}); }));
  BOOST_CHECK(is_refused([&] { wm::Linking(&call, &linking).omit("t", "why"); }));
  BOOST_CHECK(is_refused([&] { return wm::Catalog(&call, &catalog).source(0); }));
  BOOST_CHECK(is_refused([&] { return wm::Computing(&call, &computing).header(); }));
  BOOST_CHECK(is_refused([&] { return wm::Computing(&call, &computing).input(0); }));
  BOOST_CHECK(is_refused([&] { return wm::Computing(&call, &computing).read_input(0, 0, 0, 1); }));
  BOOST_CHECK(is_refused([&] { return wm::Writing(&call, &writing).alias(0); }));
  BOOST_CHECK(is_refused([&] { wm::Writing(&call, &writing).omit(0, "why"); }));
  BOOST_CHECK(is_refused([&] { wm::Writing(&call, &writing).write_kept(1); }));
}

BOOST_AUTO_TEST_CASE(only_a_view_or_writer_that_the_host_would_run_wrongly_refuses) {
  OlderCall call;
  const wm_tensor tensor{};
  wm_view_plan plan{};
  BOOST_CHECK_EQUAL(wm::detail::view_table<PlainView>().plan(&call, &tensor, &plan), WM_OK);
  BOOST_CHECK_EQUAL(wm::detail::view_table<ViewInTwoParts>().plan(&call, &tensor, &plan),
                    WM_ENVIRONMENT);

  const wm_writing writing{};
  const auto write_with = [&](std::uint64_t flags) {
    return wm::detail::writer_table<IdleWriter>({.flags = flags}).write(&call, &writing);
  };
  BOOST_CHECK_EQUAL(write_with(WM_WRITER_GATHERS | WM_WRITER_IN_PLACE), WM_OK);
  BOOST_CHECK_EQUAL(write_with(WM_WRITER_ONE_MODEL), WM_ENVIRONMENT);
}

BOOST_AUTO_TEST_SUITE_END()
