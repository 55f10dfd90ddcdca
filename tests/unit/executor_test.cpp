#include "program/coder_stage.hpp"

#include <boost/test/unit_test.hpp>
#include <numeric>

BOOST_AUTO_TEST_SUITE(executor)

using namespace weightmill;

/// Numbered tasks in a few strands, which take uneven time.
struct Numbers : Stage {
  static constexpr u64 kStrands = 3;

  bool admit(Task& task) override {
    if (admitted == count) return false;
    task.ticket = admitted++;
    if (task.ticket % 7 != 0) task.strand = task.ticket % kStrands;
    most_in_flight = std::max<u64>(most_in_flight, admitted - taken);
    return true;
  }
  void work_as(unsigned, Task& task) override {
    if (task.ticket * 2654435761U % 61 == 0)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (task.ticket >= first_failure && task.ticket % 2 == 0) damaged("task ", task.ticket);
    task.bytes.resize(1)[0] = static_cast<std::uint8_t>(task.ticket);
  }
  void in_order(Task& task) override { strands.at(task.strand.value()).push_back(task.ticket); }
  bool work_ahead_as(unsigned) override { return ++spare_turns % 3 != 0; }

  u64 count = 3000;
  u64 first_failure = UINT64_MAX;
  u64 admitted = 0;
  u64 most_in_flight = 0;
  std::atomic<u64> taken = 0;
  std::atomic<u64> spare_turns = 0;
  std::array<std::vector<u64>, kStrands> strands;
};

/// Takes every task, checking the order, and returns what failed.
std::string take_all(Numbers& stage, const Options& options,
                     const Footprint& footprint = {0, 0, 1}) {
  Host host(options);
  Run run(host, options);
  Executor executor(run, stage, footprint);
  try {
    while (const Task* task = executor.next()) {
      BOOST_REQUIRE_EQUAL(task->ticket, stage.taken);
      BOOST_REQUIRE_EQUAL(task->bytes.bytes()[0], task->ticket % 256);
      ++stage.taken;
    }
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

BOOST_AUTO_TEST_CASE(tasks_and_strands_keep_their_order_on_any_number_of_threads) {
  for (const unsigned threads : {1U, 2U, 8U}) {
    Numbers stage;
    BOOST_CHECK_EQUAL(take_all(stage, {.threads = threads}), "");
    BOOST_CHECK_EQUAL(stage.taken, stage.count);
    u64 passed = 0;
    for (const auto& strand : stage.strands) {
      BOOST_CHECK(std::is_sorted(strand.begin(), strand.end()));
      passed += strand.size();
    }
    BOOST_CHECK_EQUAL(passed, stage.count - (stage.count + 6) / 7);
  }
}

BOOST_AUTO_TEST_CASE(the_budget_bounds_the_tasks_in_flight) {
  Numbers stage;
  take_all(stage, {.threads = 8, .memory = 110}, {.fixed = 10, .per_worker = 10, .per_task = 10});
  BOOST_CHECK_LE(stage.most_in_flight, 5U);
  BOOST_CHECK_EQUAL(fit({10, 10, 10}, 8, 110).workers, 5U);
  BOOST_CHECK_THROW(fit({10, 10, 10}, 8, 29), Error);
}

BOOST_AUTO_TEST_CASE(the_first_failure_in_output_order_is_the_one_thrown) {
  for (u64 first = 100; first < 140; first += 2) {
    Numbers stage;
    stage.first_failure = first;
    BOOST_CHECK_EQUAL(take_all(stage, {.threads = 8}), cat("task ", first));
    BOOST_CHECK_EQUAL(stage.taken, first);
  }
}

BOOST_AUTO_TEST_CASE(the_caller_cancels_by_throwing_from_its_progress_function) {
  Numbers stage;
  const auto cancel = [&](const Progress&) {
    if (stage.taken == 50) fail(WM_CANCELLED, "enough");
  };
  BOOST_CHECK_EQUAL(take_all(stage, {.threads = 4, .on_progress = cancel}), "enough");
  BOOST_CHECK_LT(stage.admitted, 100U);
}

BOOST_AUTO_TEST_CASE(errands_end_before_the_tasks_do_and_a_failed_one_is_thrown) {
  for (const unsigned threads : {1U, 8U}) {
    const Options options{.threads = threads};
    Host host(options);
    Run run(host, options);
    Numbers stage;
    std::atomic<u64> sum = 0;
    Executor executor(run, stage, {0, 0, 1});
    while (const Task* task = executor.next()) {
      executor.delegate([&sum, ticket = task->ticket] { sum += ticket; });
    }
    BOOST_CHECK_EQUAL(sum, stage.count * (stage.count - 1) / 2);
    executor.delegate([] { damaged("an errand"); });
    BOOST_CHECK_THROW(executor.finish_errands(), Error);
  }
}

BOOST_AUTO_TEST_CASE(each_index_is_visited_once) {
  const Options options{.threads = 4};
  Host host(options);
  Run run(host, options);
  std::vector<int> visits(5000);
  for_each_index(run, visits.size(), 0, [&](u64 index, Workspace&) { ++visits[index]; });
  BOOST_CHECK_EQUAL(std::count(visits.begin(), visits.end(), 1), 5000);
}

BOOST_AUTO_TEST_SUITE_END()
