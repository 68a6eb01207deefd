#include <future>

#include "engine/inference/frame_stats.hpp"
#include "engine/inference/latency_allowance.hpp"
#include "engine/inference/scheduler.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Clock::time_point kStart{};
constexpr BatchRules kFile{32, 10ms, false};
constexpr BatchRules kCamera{32, 2ms, true};

BatchDecision plan(const std::vector<QueueState>& queues, Clock::duration since_start = {}) {
  return decide_batch(queues, graph_sizes(32), kStart + since_start);
}

TEST(Policy, IdlesWithNoJobs) {
  const BatchDecision decision = plan({{kFile, 0}});
  EXPECT_THAT(decision.take, IsEmpty());
  EXPECT_FALSE(decision.deadline);
}

TEST(Policy, AFileWaitsForAFullBatchOrItsDeadline) {
  EXPECT_EQ(plan({{kFile, 31}}, 9ms).deadline, kStart + 10ms);
  EXPECT_THAT(plan({{kFile, 31}}, 10ms).take, ElementsAre(31));
  EXPECT_THAT(plan({{kFile, 40}}).take, ElementsAre(32));
}

TEST(Policy, NobodyWaitsForStreamsThatCannotSend) {
  EXPECT_THAT(plan({{kCamera, 1}}).take, ElementsAre(1));
  EXPECT_THAT(plan({{kCamera, 1}, {kCamera, 1}}).take, ElementsAre(1, 1));
  EXPECT_THAT(plan({{kFile, 3, kStart, true}, {kFile, 0, kStart, true}}).take, ElementsAre(3, 0));
}

TEST(Policy, ACameraWaitsForAnotherOnlyUntilItsOwnDeadline) {
  EXPECT_EQ(plan({{kCamera, 1}, {kCamera, 0}}).deadline, kStart + 2ms);
  EXPECT_THAT(plan({{kFile, 3}, {kCamera, 1, kStart + 1ms}}, 3ms).take, ElementsAre(3, 1));
}

TEST(Policy, StreamsTakeTurns) {
  EXPECT_THAT(plan({{kFile, 64}, {kCamera, 1, kStart + 1ms}, {kFile, 64}}).take, ElementsAre(16, 1, 15));
}

TEST(Policy, TheStreamThatHasGoneLongestWithoutComesFirst) {
  const std::vector<QueueState> queues{{kCamera, 9, kStart, false, 7}, {kCamera, 1, kStart + 1ms, false, 2}};
  EXPECT_THAT(decide_batch(queues, graph_sizes(1), kStart + 1s).take, ElementsAre(0, 1));
}

TEST(Policy, LeavesAJobTheTimeToRun) {
  EXPECT_EQ(patience(500ms, 80ms), 340ms);
  EXPECT_EQ(patience(500ms, 2s), 125ms);
}

TEST(Policy, PadsALittleButNotALot) {
  EXPECT_EQ(plan({{kFile, 5}}, 1s).run_size, 8);
  EXPECT_EQ(plan({{kFile, 24}}, 1s).run_size, 32);
  const BatchDecision decision = plan({{kFile, 20}}, 1s);
  EXPECT_EQ(decision.run_size, 16);
  EXPECT_THAT(decision.take, ElementsAre(16));
}

TEST(Policy, KeepsEachStreamWithinItsOwnBatchSize) {
  const BatchRules small{2, 10ms, false};
  EXPECT_THAT(plan({{kFile, 32}, {small, 1, kStart + 1ms}}).take, ElementsAre(32, 0));
  EXPECT_THAT(plan({{kFile, 32, kStart + 1ms}, {small, 1}}).take, ElementsAre(1, 1));
  EXPECT_EQ(plan({{{6, 10ms, false}, 6}}).run_size, 4) << "6 is not a size that the model is ready for";
}

TEST(Policy, SharesDepthAmongStreams) {
  EXPECT_THAT(graph_sizes(12), ElementsAre(1, 2, 4, 8, 12));
  EXPECT_EQ(stream_depth(kFile, 1), 64);
  EXPECT_EQ(stream_depth(kFile, 32), 5);
  EXPECT_EQ(stream_depth(kFile, 150), 3);
  EXPECT_EQ(stream_depth(kCamera, 1), 8);
}

struct Scheduling : testing::Test {
  Scheduler::Batch take() { return scheduler.take(graph_sizes(2), stop.get_token()); }

  Scheduler scheduler;
  Scheduler::Queue queue{scheduler, {2, 1h, false}};
  std::stop_source stop;
};

TEST_F(Scheduling, AHurriedStreamsJobLeavesAtOnce) {
  auto worker = std::async(std::launch::async, [&] { scheduler.finish(take()); });
  const auto ticket = queue.submit({});
  EXPECT_EQ(worker.wait_for(50ms), std::future_status::timeout);
  queue.hurry();
  EXPECT_EQ(ticket->wait()->batch, 1);
}

TEST_F(Scheduling, CancelledAndWithdrawnJobsNeverRun) {
  const auto cancelled = queue.submit({});
  queue.cancel();
  EXPECT_EQ(cancelled->wait(), nullptr);
  queue.submit({}).reset();
  const auto first = queue.submit({});
  const auto second = queue.submit({});
  const Scheduler::Batch batch = take();
  EXPECT_THAT(batch.tickets, ElementsAre(first.get(), second.get()));
  scheduler.finish(batch);
}

TEST_F(Scheduling, ARunningJobKeepsItsFrame) {
  auto ticket = queue.submit({});
  queue.hurry();
  const Scheduler::Batch batch = take();
  auto destroying = std::async(std::launch::async, [&] { ticket.reset(); });
  EXPECT_EQ(destroying.wait_for(50ms), std::future_status::timeout);
  scheduler.finish(batch);
}

TEST_F(Scheduling, AJobThatNoWorkerReachesExpires) {
  queue.set_rules({1, 0ms, true, 1ms});
  const auto late = queue.submit({});
  ASSERT_NE(late->wait(), nullptr);
  EXPECT_TRUE(late->wait()->expired);

  queue.set_rules({1, 0ms, true, 1h});
  const auto timely = queue.submit({});
  const Scheduler::Batch batch = take();
  EXPECT_THAT(batch.tickets, ElementsAre(timely.get()));
  scheduler.finish(batch);
  EXPECT_FALSE(timely->wait()->expired);
}

TEST_F(Scheduling, AJobWhoseBatchStallsIsOverdue) {
  queue.set_rules({1, 0ms, true, 400ms});
  const auto timely = queue.submit({});
  scheduler.finish(take());
  EXPECT_FALSE(timely->wait_until_overdue());

  const auto stalled = queue.submit({});
  const Scheduler::Batch batch = take();
  EXPECT_EQ(stalled->wait_until_overdue(), 375ms);
  EXPECT_TRUE(stalled->is_running());
  scheduler.finish(batch);
  EXPECT_FALSE(stalled->is_running());
}

TEST(Policy, WaitsOutAModelThatIsAlwaysSlow) {
  EXPECT_EQ(longest_wait({1, 2ms, true, 160ms}, 80ms), 150ms);
  EXPECT_FALSE(longest_wait({1, 2ms, true, 160ms}, 81ms));
  EXPECT_FALSE(longest_wait({1, 41ms, true, 160ms}, 1ms));
  EXPECT_FALSE(longest_wait({1, 2ms, true, std::nullopt}, 1ms));
}

TEST_F(Scheduling, AnIdleWorkerStops) {
  auto worker = std::async(std::launch::async, [&] { return take(); });
  stop.request_stop();
  EXPECT_THAT(worker.get().jobs, IsEmpty());
}

TEST(LatencyAllowance, RisesAtOnceAndFallsAfterAQuietStretch) {
  LatencyAllowance allowance;
  EXPECT_TRUE(allowance.note(40ms));
  for (int i = 0; i < 100; ++i) EXPECT_FALSE(allowance.note(i % 2 == 0 ? 30ms : 48ms));
  EXPECT_TRUE(allowance.note(2s));
  EXPECT_EQ(allowance.value(), 2500ms);
  for (int i = 1; i <= LatencyAllowance::kStretch; ++i)
    EXPECT_EQ(allowance.note(40ms), i == LatencyAllowance::kStretch);
  EXPECT_EQ(allowance.value(), 50ms);
}

TEST(FrameStats, GivesPercentilesOfTheLatestFrames) {
  FrameStats stats;
  for (int i = 1; i <= 100; ++i) stats.count_inferred(i <= 96 ? 16 : 1, {1ms, (i - 1) * 1ms}, kStart);
  stats.count_skipped(false, kStart);
  stats.count_skipped(true, kStart);
  EXPECT_THAT(stats.summary(kStart), testing::FieldsAre(100, 2, 1, 10, 50, 95, 99, ElementsAre(1, 49.5, 0, 0), 0, 0));
  for (std::size_t i = 0; i < FrameStats::kWindow; ++i) stats.count_inferred(1, {7ms});
  EXPECT_EQ(stats.summary().p99_ms, 7);
}

TEST(FrameStats, GivesRecentRatesThatFallWhenFramesStop) {
  FrameStats stats;
  Clock::time_point now = kStart + 1h;
  for (int i = 0; i < 1000; ++i, now += i < 500 ? 10ms : 40ms) {
    i % 5 == 0 ? stats.count_inferred(1, {}, now) : stats.count_skipped(true, now);
  }
  EXPECT_NEAR(stats.summary(now).frame_rate, 25, 0.5);
  EXPECT_NEAR(stats.summary(now).inference_rate, 5, 0.5);
  EXPECT_EQ(stats.summary(now + 6s).frame_rate, 0);
}

}  // namespace
}  // namespace gsttorch::test
