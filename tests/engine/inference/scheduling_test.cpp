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

// Jobs of one region each.
std::span<const int> frames(std::size_t count) {
  static const std::vector<int> ones(64, 1);
  return std::span(ones).first(count);
}

Job job_of(std::size_t regions) {
  return {.slots = std::vector<BatchSlot>(regions)};
}

BatchDecision plan(const std::vector<QueueState>& queues, Clock::duration since_start = {}) {
  return decide_batch(queues, graph_sizes(32), kStart + since_start);
}

TEST(Policy, IdlesWithNoJobs) {
  const BatchDecision decision = plan({{kFile, frames(0)}});
  EXPECT_THAT(decision.take, IsEmpty());
  EXPECT_FALSE(decision.deadline);
}

TEST(Policy, AFileWaitsForAFullBatchOrItsDeadline) {
  EXPECT_EQ(plan({{kFile, frames(31)}}, 9ms).deadline, kStart + 10ms);
  EXPECT_THAT(plan({{kFile, frames(31)}}, 10ms).take, ElementsAre(31));
  EXPECT_THAT(plan({{kFile, frames(40)}}).take, ElementsAre(32));
}

TEST(Policy, NobodyWaitsForStreamsThatCannotSend) {
  EXPECT_THAT(plan({{kCamera, frames(1)}}).take, ElementsAre(1));
  EXPECT_THAT(plan({{kCamera, frames(1)}, {kCamera, frames(1)}}).take, ElementsAre(1, 1));
  EXPECT_THAT(plan({{kFile, frames(3), kStart, true}, {kFile, frames(0), kStart, true}}).take, ElementsAre(3, 0));
}

TEST(Policy, ACameraWaitsForAnotherOnlyUntilItsOwnDeadline) {
  EXPECT_EQ(plan({{kCamera, frames(1)}, {kCamera, frames(0)}}).deadline, kStart + 2ms);
  EXPECT_THAT(plan({{kFile, frames(3)}, {kCamera, frames(1), kStart + 1ms}}, 3ms).take, ElementsAre(3, 1));
}

TEST(Policy, StreamsTakeTurns) {
  EXPECT_THAT(plan({{kFile, frames(64)}, {kCamera, frames(1), kStart + 1ms}, {kFile, frames(64)}}).take,
              ElementsAre(16, 1, 15));
}

TEST(Policy, TheStreamThatHasGoneLongestWithoutComesFirst) {
  const std::vector<QueueState> queues{{kCamera, frames(9), kStart, false, 7},
                                       {kCamera, frames(1), kStart + 1ms, false, 2}};
  EXPECT_THAT(decide_batch(queues, graph_sizes(1), kStart + 1s).take, ElementsAre(0, 1));
}

TEST(Policy, RegionsFillABatchAndFramesTakeTurns) {
  const std::array crops{10, 10, 10, 10};
  EXPECT_THAT(plan({{kFile, crops}}).take, ElementsAre(32)) << "four frames are enough for a full batch";
  EXPECT_THAT(plan({{kFile, crops}, {kFile, frames(64), kStart + 1ms}}).take, ElementsAre(30, 2));
  EXPECT_THAT(plan({{kFile, crops, kStart + 1ms}, {kFile, frames(64)}}).take, ElementsAre(29, 3));
}

TEST(Policy, LeavesAJobTheTimeToRun) {
  EXPECT_EQ(max_queue_time(500ms, 80ms), 340ms);
  EXPECT_EQ(max_queue_time(500ms, 2s), 125ms);
}

TEST(Policy, PadsALittleButNotALot) {
  EXPECT_EQ(plan({{kFile, frames(5)}}, 1s).run_size, 8);
  EXPECT_EQ(plan({{kFile, frames(24)}}, 1s).run_size, 32);
  const BatchDecision decision = plan({{kFile, frames(20)}}, 1s);
  EXPECT_EQ(decision.run_size, 16);
  EXPECT_THAT(decision.take, ElementsAre(16));
}

TEST(Policy, KeepsEachStreamWithinItsOwnBatchSize) {
  const BatchRules small{2, 10ms, false};
  EXPECT_THAT(plan({{kFile, frames(32)}, {small, frames(1), kStart + 1ms}}).take, ElementsAre(32, 0));
  EXPECT_THAT(plan({{kFile, frames(32), kStart + 1ms}, {small, frames(1)}}).take, ElementsAre(1, 1));
  EXPECT_EQ(plan({{{6, 10ms, false}, frames(6)}}).run_size, 4) << "6 is not a size that the model is ready for";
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

TEST_F(Scheduling, AnIdleStreamsJobLeavesAtOnce) {
  auto worker = std::async(std::launch::async, [&] { scheduler.finish(take()); });
  const auto ticket = queue.submit(job_of(1));
  EXPECT_EQ(worker.wait_for(50ms), std::future_status::timeout);
  queue.mark_idle();
  EXPECT_EQ(ticket->wait()->timing.batch, 1);
}

TEST_F(Scheduling, CancelledAndWithdrawnJobsNeverRun) {
  const auto cancelled = queue.submit(job_of(1));
  queue.cancel();
  EXPECT_EQ(cancelled->wait(), nullptr);
  queue.submit(job_of(1)).reset();
  const auto first = queue.submit(job_of(1));
  const auto second = queue.submit(job_of(1));
  const Scheduler::Batch batch = take();
  EXPECT_THAT(batch.tickets, ElementsAre(first.get(), second.get()));
  scheduler.finish(batch);
}

TEST_F(Scheduling, ARunningJobKeepsItsFrame) {
  auto ticket = queue.submit(job_of(1));
  queue.mark_idle();
  const Scheduler::Batch batch = take();
  auto destroying = std::async(std::launch::async, [&] { ticket.reset(); });
  EXPECT_EQ(destroying.wait_for(50ms), std::future_status::timeout);
  scheduler.finish(batch);
}

TEST_F(Scheduling, AJobThatNoWorkerReachesExpires) {
  queue.set_rules({1, 0ms, true, 1ms});
  const auto late = queue.submit(job_of(1));
  ASSERT_NE(late->wait(), nullptr);
  EXPECT_TRUE(late->wait()->expired);

  queue.set_rules({1, 0ms, true, 1h});
  const auto timely = queue.submit(job_of(1));
  const Scheduler::Batch batch = take();
  EXPECT_THAT(batch.tickets, ElementsAre(timely.get()));
  scheduler.finish(batch);
  EXPECT_FALSE(timely->wait()->expired);
}

TEST_F(Scheduling, AJobWhoseBatchStallsIsOverdue) {
  queue.set_rules({1, 0ms, true, 400ms});
  const auto timely = queue.submit(job_of(1));
  scheduler.finish(take());
  EXPECT_FALSE(timely->wait_until_overdue());

  const auto stalled = queue.submit(job_of(1));
  const Scheduler::Batch batch = take();
  EXPECT_EQ(stalled->wait_until_overdue(), 375ms);
  EXPECT_TRUE(stalled->is_running());
  scheduler.finish(batch);
  EXPECT_FALSE(stalled->is_running());
}

TEST_F(Scheduling, AJobSpansBatchesAndEndsWithTheLastOfThem) {
  const auto ticket = queue.submit(job_of(3));
  queue.mark_idle();
  const Scheduler::Batch first = take();
  const Scheduler::Batch second = take();
  scheduler.finish(second);
  EXPECT_TRUE(ticket->is_running());
  scheduler.finish(first);
  std::vector<BatchSlot>& slots = ticket->wait()->slots;
  EXPECT_THAT(first.slots, ElementsAre(&slots.at(0), &slots.at(1)));
  EXPECT_THAT(second.slots, ElementsAre(&slots.at(2)));
  EXPECT_THAT(first.tickets, ElementsAre(ticket.get()));
}

TEST_F(Scheduling, StreamsGetAsManyFramesHoweverManyRegionsTheyHave) {
  Scheduler::Queue other(scheduler, {1, 1h, false});
  queue.set_rules({1, 1h, false});
  std::vector<std::unique_ptr<Scheduler::Ticket>> tickets;
  for (int frame = 0; frame < 2; ++frame) {
    tickets.push_back(queue.submit(job_of(3)));
    tickets.push_back(other.submit(job_of(1)));
  }
  for (const int expected : {0, 0, 0, 1, 2, 2, 2, 3}) {
    const Scheduler::Batch batch = take();
    EXPECT_THAT(batch.tickets, ElementsAre(tickets.at(expected).get()));
    scheduler.finish(batch);
  }
}

TEST_F(Scheduling, ALongJobLetsAMoreUrgentStreamInBetweenItsBatches) {
  for (const BatchRules& patient : {BatchRules{1, 0ms, false}, BatchRules{1, 0ms, true, 2h}}) {
    queue.set_rules(patient);
    Scheduler::Queue camera(scheduler, {1, 0ms, true, 1h});
    const auto crowd = queue.submit(job_of(100));
    scheduler.finish(take());
    for (int frame = 0; frame < 3; ++frame) {
      const auto ticket = camera.submit(job_of(1));
      std::vector<Scheduler::Ticket*> served;
      for (int turn = 0; turn < 2; ++turn) {
        const Scheduler::Batch batch = take();
        served.push_back(batch.tickets.at(0));
        scheduler.finish(batch);
      }
      EXPECT_THAT(served, testing::UnorderedElementsAre(ticket.get(), crowd.get())) << frame;
    }
  }
}

TEST_F(Scheduling, AJobKeepsItsTurnAmongEqualCamerasOnlyIfItCanEndInTime) {
  queue.set_rules({1, 0ms, true, 60s});
  Scheduler::Queue other(scheduler, {1, 0ms, true, 60s});
  const auto run_for_a_second = [&] {
    Scheduler::Batch batch = take();
    batch.started -= 1s;
    scheduler.finish(batch);
    return batch.tickets.at(0);
  };
  for (int i = 0; i < 2; ++i) {
    const auto earlier = other.submit(job_of(1));
    run_for_a_second();
  }
  for (const std::size_t regions : {3, 100}) {
    const auto tiled = queue.submit(job_of(regions));
    const auto plain = other.submit(job_of(1));
    int turns = 0;
    while (run_for_a_second() != plain.get()) ++turns;
    EXPECT_EQ(turns, regions == 3 ? 3 : 1);
  }
}

TEST_F(Scheduling, OfJobsThatCannotEndInTimeOnlyTheNewestStarts) {
  queue.set_rules({1, 0ms, true, 60s});
  auto earlier = queue.submit(job_of(1));
  Scheduler::Batch slow = take();
  slow.started -= 1s;
  scheduler.finish(slow);

  const auto old = queue.submit(job_of(100));
  const auto newest = queue.submit(job_of(100));
  scheduler.finish(take());
  EXPECT_TRUE(old->wait()->expired);
  EXPECT_EQ(old->wait()->dispatched, 0);

  const auto later = queue.submit(job_of(100));
  const Scheduler::Batch next = take();
  EXPECT_THAT(next.tickets, ElementsAre(newest.get())) << "a job that has started goes on";
  scheduler.finish(next);
}

TEST_F(Scheduling, KnowsWhichRegionsHaveEndedWhileOthersRun) {
  const auto ticket = queue.submit(job_of(6));
  const Scheduler::Batch first = take();
  const Scheduler::Batch second = take();
  const Scheduler::Batch third = take();
  scheduler.finish(third);
  EXPECT_EQ(ticket->finished_part().second, 0);
  scheduler.finish(first);
  EXPECT_EQ(ticket->finished_part().second, 2);
  scheduler.finish(second);
  EXPECT_EQ(ticket->finished_part().second, 6);
}

TEST_F(Scheduling, AFailedOrWithdrawnJobRunsNoFurtherRegions) {
  const auto failing = queue.submit(job_of(6));
  const Scheduler::Batch batch = take();
  batch.slots.front()->failure = std::make_exception_ptr(std::runtime_error("failed"));
  scheduler.finish(batch);
  EXPECT_EQ(failing->wait()->dispatched, 2);

  auto withdrawn = queue.submit(job_of(6));
  scheduler.finish(take());
  withdrawn.reset();
  const auto next = queue.submit(job_of(2));
  const Scheduler::Batch last = take();
  EXPECT_THAT(last.tickets, ElementsAre(next.get()));
  scheduler.finish(last);
}

TEST(Policy, WaitsOutAModelThatIsAlwaysSlow) {
  EXPECT_EQ(max_result_wait({1, 2ms, true, 160ms}, 80ms), 150ms);
  EXPECT_FALSE(max_result_wait({1, 2ms, true, 160ms}, 81ms));
  EXPECT_FALSE(max_result_wait({1, 41ms, true, 160ms}, 1ms));
  EXPECT_FALSE(max_result_wait({1, 2ms, true, std::nullopt}, 1ms));
}

TEST_F(Scheduling, AnIdleWorkerStops) {
  auto worker = std::async(std::launch::async, [&] { return take(); });
  stop.request_stop();
  EXPECT_THAT(worker.get().slots, IsEmpty());
}

TEST(LatencyAllowance, RisesAtOnceAndFallsAfterAWindowOfFastFrames) {
  LatencyAllowance allowance;
  EXPECT_TRUE(allowance.note(40ms));
  for (int i = 0; i < 100; ++i) EXPECT_FALSE(allowance.note(i % 2 == 0 ? 30ms : 48ms));
  EXPECT_TRUE(allowance.note(2s));
  EXPECT_EQ(allowance.value(), 2500ms);
  for (int i = 1; i <= LatencyAllowance::kWindow; ++i) EXPECT_EQ(allowance.note(40ms), i == LatencyAllowance::kWindow);
  EXPECT_EQ(allowance.value(), 50ms);
}

TEST(FrameStats, GivesPercentilesOfTheLatestFrames) {
  FrameStats stats;
  for (int i = 1; i <= 100; ++i) stats.count_inferred(i <= 96 ? 16 : 1, {1ms, (i - 1) * 1ms}, kStart);
  stats.count_skipped(false, kStart);
  stats.count_skipped(true, kStart);
  EXPECT_THAT(stats.summary(kStart),
              testing::FieldsAre(100, 2, 1, 10, 50, 95, 99, ElementsAre(1, 49.5, 0, 0), 0, 0, 0));
  for (std::size_t i = 0; i < FrameStats::kWindow; ++i) stats.count_inferred(1, {7ms});
  EXPECT_EQ(stats.summary().p99_ms, 7);
}

TEST(FrameStats, LeavesFramesWithoutRegionsOutOfTheMeanBatch) {
  FrameStats stats;
  stats.count_inferred(0, {});
  EXPECT_EQ(stats.summary().mean_batch, 0);
  for (int i = 0; i < 4; ++i) stats.count_inferred(4, {});
  EXPECT_EQ(stats.summary().inferred, 5U);
  EXPECT_EQ(stats.summary().mean_batch, 4);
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
