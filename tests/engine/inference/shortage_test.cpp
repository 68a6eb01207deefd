// Too little GPU memory, simulated by an executor that throws.
#include "engine/device/gpu_fault.hpp"
#include "engine/inference/worker.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LimitedMemoryExecutor final : public BatchExecutor {
 public:
  LimitedMemoryExecutor(const std::atomic<int>& room, std::vector<int>& tried) : room_(room), tried_(tried) {}

  void run(BatchSlots slots, int run_size) override {
    tried_.push_back(run_size);
    if (run_size > room_) throw OutOfGpuMemory({0, 700, 30});
    for (BatchSlot* slot : slots) slot->analysis.objects.emplace_back();
  }
  bool replays_graphs() const override { return false; }
  std::string graph_obstacle() const override { return {}; }

 private:
  const std::atomic<int>& room_;
  std::vector<int>& tried_;
};

class Shortage : public testing::Test {
 protected:
  std::vector<BatchSlot> run(int jobs, const std::atomic<int>& room) {
    Scheduler scheduler;
    Scheduler::Queue queue(scheduler, {8, {}, false});
    std::vector<std::unique_ptr<Scheduler::Ticket>> tickets(jobs);
    for (auto& ticket : tickets) ticket = queue.submit({.slots = {{}}});
    const Worker worker(scheduler, running, graph_sizes(8),
                        [&] { return std::make_unique<LimitedMemoryExecutor>(room, tried); });
    std::vector<BatchSlot> ended;
    ended.reserve(jobs);
    for (const auto& ticket : tickets) ended.push_back(ticket->wait()->slots.at(0));
    return ended;
  }

  std::shared_mutex running;
  std::vector<int> tried;
};

TEST_F(Shortage, SplitsTheBatchAndKeepsLaterOnesSmall) {
  const std::vector<BatchSlot> jobs = run(12, 2);
  EXPECT_THAT(tried, ElementsAre(8, 4, 2, 2, 2, 2, 2, 2));
  for (const BatchSlot& job : jobs) EXPECT_TRUE(!job.failure && job.analysis.objects.size() == 1);
  EXPECT_EQ(jobs[0].shortage.value_or(GpuMemoryShortage()).describe(),
            "cuda:0 has too little free memory: 700 more bytes are needed, and 30 bytes are free");
}

TEST_F(Shortage, FailsAJobOnlyIfItDoesNotFitAlone) {
  for (const BatchSlot& job : run(2, 0)) EXPECT_THROW(std::rethrow_exception(job.failure), OutOfGpuMemory);
  EXPECT_THAT(tried, ElementsAre(2, 1, 1, 1, 1));
}

TEST_F(Shortage, AJobThatDoesNotFitWaitsForAnotherWorkersMemory) {
  std::shared_lock other_batch(running);
  Scheduler scheduler;
  Scheduler::Queue queue(scheduler, {1, {}, false});
  std::atomic<int> room = 0;
  const Worker worker(scheduler, running, {1}, [&] { return std::make_unique<LimitedMemoryExecutor>(room, tried); });
  const auto ticket = queue.submit({.slots = {{}}});
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  room = 1;
  other_batch.unlock();
  EXPECT_FALSE(ticket->wait()->slots.at(0).failure);
}

TEST(ShortageText, GivesLibTorchsFigureInBytes) {
  const auto shortage = shortage_in(1, "CUDA out of memory. Tried to allocate 1.50 GiB. GPU 1 has a total capacity");
  EXPECT_THAT(shortage ? shortage->shortage().describe() : "",
              HasSubstr("cuda:1 has too little free memory: 1610612736 more bytes"));
  EXPECT_FALSE(shortage_in(0, "The size of tensor a must match"));
}

}  // namespace
}  // namespace gsttorch::test
