// Jobs of several regions, with a real model on each device.
#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <utility>

#include "tests/support/streams.hpp"

namespace gsttorch::test::regions_test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

// Counts what a real device is asked to do, and can hold up its batches.
struct DeviceSpy {
  std::atomic<int> imports = 0;
  std::atomic<int> slots = 0;
  std::function<void()> before_batch = [] {};
};

class SpiedExecutor final : public BatchExecutor {
 public:
  SpiedExecutor(std::unique_ptr<BatchExecutor> real, DeviceSpy& spy) : real_(std::move(real)), spy_(spy) {}

  void run(BatchSlots slots, int run_size) override {
    spy_.slots += static_cast<int>(slots.size());
    spy_.before_batch();
    real_->run(slots, run_size);
  }
  bool replays_graphs() const override { return real_->replays_graphs(); }
  std::string graph_obstacle() const override { return real_->graph_obstacle(); }

 private:
  std::unique_ptr<BatchExecutor> real_;
  DeviceSpy& spy_;
};

class SpiedDevice final : public InferenceDevice {
 public:
  SpiedDevice(std::unique_ptr<InferenceDevice> real, DeviceSpy& spy) : real_(std::move(real)), spy_(spy) {}

  int worker_count() const override { return real_->worker_count(); }
  int automatic_batch() const override { return real_->automatic_batch(); }
  std::vector<int> run_sizes(int largest) const override { return real_->run_sizes(largest); }
  std::unique_ptr<BatchExecutor> make_executor(std::span<const int> sizes) override {
    return std::make_unique<SpiedExecutor>(real_->make_executor(sizes), spy_);
  }
  JobSource import_frame(const HostFrame& frame) override {
    ++spy_.imports;
    return real_->import_frame(frame);
  }
  JobSource import_frame(const DeviceFrame& frame, StreamHandle producer) override {
    ++spy_.imports;
    return real_->import_frame(frame, producer);
  }

 private:
  std::unique_ptr<InferenceDevice> real_;
  DeviceSpy& spy_;
};

// The frame is a grid of tiles, each with a red square in a place of its own.
constexpr int kTileCount = 20;

Rect tile(int index) {
  return {index % 5 * 128, index / 5 * 128, 128, 128};
}

Rect square_in(int index) {
  return {tile(index).x + 10 + 2 * index, tile(index).y + 30, 40, 60};
}

std::vector<View> first_tiles(int count) {
  std::vector<View> views(count);
  for (int i = 0; i < count; ++i) views[i].area = tile(i);
  return views;
}

// The first `inferred` regions must have their own square, and the others nothing.
void expect_tiles(const JobResult& result, int count, int inferred) {
  ASSERT_THAT(result.regions, SizeIs(count));
  EXPECT_EQ(result.expired, inferred < count);
  for (int i = 0; i < count; ++i) {
    const FrameAnalysis& region = result.regions[i];
    SCOPED_TRACE(i);
    if (i >= inferred) {
      EXPECT_EQ(region.coverage.at(0).kind, CoverageEntry::Kind::skipped);
      EXPECT_THAT(region.objects, IsEmpty());
      continue;
    }
    EXPECT_EQ(region.coverage.at(0).kind, CoverageEntry::Kind::inferred);
    EXPECT_THAT(region.objects, ElementsAre(is_object("red", square_in(i), 2.5F)));
    EXPECT_THAT(region.coverage.at(0).region,
                testing::FieldsAre(tile(i).x, tile(i).y, tile(i).right(), tile(i).bottom()));
  }
}

class Regions : public OnEachDevice {
 protected:
  Regions() {
    picture.fill(whole(picture.frame().size).area, {90, 90, 90});
    for (int i = 0; i < kTileCount; ++i) picture.fill(square_in(i), {255, 0, 0});
  }

  Stream open_spied() {
    return open("v8", {}, true, [this](const Model& model, const Device& device, bool graphs) {
      return std::make_unique<SpiedDevice>(make_inference_device(model, device, graphs), spy);
    });
  }

  // Submits every tile, and returns once each worker is holding a full batch of them.
  Stream::Ticket submit_and_hold(Stream& stream) {
    spy.before_batch = [released = release.get_future().share()] { released.wait(); };
    Stream::Ticket ticket = stream.submit(picture.frame(), first_tiles(kTileCount));
    const Clock::time_point give_up = Clock::now() + 30s;
    while (spy.slots < held_slots(stream) && Clock::now() < give_up) std::this_thread::sleep_for(1ms);
    return ticket;
  }

  static int held_slots(const Stream& stream) { return 8 * stream.lease().shared->inference_device().worker_count(); }

  Picture picture{sample_format("NV12"), {640, 512}, 3, 0};
  DeviceSpy spy;
  std::promise<void> release;
};

INSTANTIATE_TEST_SUITE_P(Engine, Regions, OnEachDevice::all(), OnEachDevice::name_of_test);

TEST_P(Regions, CostOneUploadHoweverManyBatchesTheySpan) {
  Stream stream = open_spied();
  for (const int count : {1, 3, 8, 9, kTileCount}) {
    spy.imports = spy.slots = 0;
    const Stream::Ticket ticket = stream.submit(picture.frame(), first_tiles(count));
    stream.queue().mark_idle();
    expect_tiles(result_of(stream, ticket), count, count);
    EXPECT_EQ(spy.imports, 1);
    EXPECT_EQ(spy.slots, count);
  }
}

TEST_P(Regions, OfSeveralFramesShareABatchAndCanBeRepeated) {
  Stream stream = open_spied();
  const Stream::Ticket first = stream.submit(picture.frame(), first_tiles(3));
  const Stream::Ticket second = stream.submit(picture.frame(), first_tiles(5));
  for (const auto& [ticket, count] : {std::pair{&first, 3}, {&second, 5}}) {
    const JobResult result = result_of(stream, *ticket);
    expect_tiles(result, count, count);
    EXPECT_EQ(result.timing.batch, 8);
  }
  expect_tiles(result_of(stream, stream.repeat(*second->wait())), 5, 5);
  EXPECT_EQ(spy.imports, 2);
}

TEST_P(Regions, GetTheirObjectsOnTheThreadThatCollectsThem) {
  Stream stream = open_spied();
  const Stream::Ticket ticket = stream.submit(picture.frame(), first_tiles(8));
  for (const BatchSlot& slot : ticket->wait()->slots) EXPECT_THAT(slot.analysis.objects, IsEmpty());
  expect_tiles(result_of(stream, ticket), 8, 8);
}

TEST_P(Regions, MayBeNoneButMustLieInTheFrame) {
  Stream stream = open_spied();
  const std::optional<JobResult> none = stream.collect(stream.submit(picture.frame(), {}));
  EXPECT_THAT(none, testing::Optional(
                        testing::FieldsAre(IsEmpty(), false, testing::Field(&JobTiming::batch, 0), std::nullopt)));
  for (const Rect area : {Rect{600, 0, 41, 8}, Rect{0, -1, 8, 8}, Rect{8, 8, 0, 8}}) {
    const std::array views{View{tile(0)}, View{area}};
    EXPECT_THAT([&] { stream.submit(picture.frame(), views); }, refuses_with("640x512 frame"));
  }
  EXPECT_EQ(spy.imports, 0);
  EXPECT_EQ(spy.slots, 0);
}

TEST_P(Regions, ThatExpireMidwayAreMarkedAndTheOthersKept) {
  Stream stream = open_spied();
  stream.queue().set_rules({8, 0ms, true, 500ms});
  const Stream::Ticket ticket = submit_and_hold(stream);
  std::this_thread::sleep_for(510ms);
  release.set_value();
  expect_tiles(result_of(stream, ticket), kTileCount, held_slots(stream));
  EXPECT_EQ(spy.slots, held_slots(stream));
}

TEST_P(Regions, ThatHaveEndedAreKeptIfALaterBatchStalls) {
  Stream stream = open_spied();
  if (held_slots(stream) > 8) GTEST_SKIP() << "Two workers may start their batches in either order";
  spy.before_batch = [this, released = release.get_future().share()] {
    if (spy.slots > 8) released.wait();
  };
  const Stream::Ticket ticket = stream.submit(picture.frame(), first_tiles(kTileCount));
  for (const Clock::time_point give_up = Clock::now() + 30s; spy.slots <= 8 && Clock::now() < give_up;)
    std::this_thread::sleep_for(1ms);
  expect_tiles(stream.collect_finished(ticket), kTileCount, 8);
  release.set_value();
}

TEST_P(Regions, ThatAreCancelledMidwayKeepTheFrameUntilTheirBatchEnds) {
  Stream stream = open_spied();
  const Stream::Ticket ticket = submit_and_hold(stream);
  stream.queue().cancel();
  auto collected = std::async(std::launch::async, [&] { return stream.collect(ticket).has_value(); });
  EXPECT_EQ(collected.wait_for(50ms), std::future_status::timeout);
  release.set_value();
  EXPECT_FALSE(collected.get());
  EXPECT_EQ(spy.slots, held_slots(stream));
  expect_tiles(result_of(stream, stream.submit(picture.frame(), first_tiles(8))), 8, 8);
}

}  // namespace
}  // namespace gsttorch::test::regions_test
