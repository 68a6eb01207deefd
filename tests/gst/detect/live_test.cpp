// torchdetect under overload, and among streams that come and go.
#include <atomic>
#include <functional>
#include <iostream>
#include <thread>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// No processor runs this model on a burst of frames within the bound.
std::string overloaded(const char* live, const char* bound) {
  return concat("appsrc name=in format=time max-bytes=0 is-live=", live, " ! torchdetect name=detect device=cpu ",
                "batch-size=1 max-latency=", bound, " model=", toy_model("slow"), kSink);
}

// How many of a burst of frames were inferred. All must come out, in order, and with their own boxes.
int inferred_of_burst(Pipeline& pipeline, int frames) {
  pipeline.play();
  for (int i = 0; i < frames; ++i) pipeline.push(draw_frame(kNv12, {{square(i)}}), kNv12);
  int inferred = 0;
  for (int i = 0; i < frames; ++i) {
    const Received frame = pipeline.pull();
    EXPECT_EQ(GST_BUFFER_PTS(frame.buffer()), i * GST_MSECOND);
    if (!frame.detections()) continue;
    EXPECT_THAT(frame.detections(), finds_square(i));
    ++inferred;
  }
  return inferred;
}

TEST(Overload, LiveFramesPassUninferredMarkedAndCounted) {
  Pipeline pipeline(overloaded("true", "20"));
  const int inferred = inferred_of_burst(pipeline, 100);
  EXPECT_GT(inferred, 0);
  EXPECT_LT(inferred, 100);
  EXPECT_EQ(pipeline.stat("inferred"), concat(inferred));
  EXPECT_EQ(pipeline.stat("overloaded"), concat(100 - inferred));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::ElementsAre(HasSubstr("max-latency")));
}

TEST(Overload, AFrameLeavesThoughItsBatchStalls) {
  Pipeline pipeline(concat("appsrc name=in format=time is-live=true ! torchdetect name=detect device=cpu model=",
                           toy_model("stalls-on-white"), kSink));
  const auto results_come = [&] {
    for (int tries = 0; tries < 500; ++tries) {
      pipeline.push(draw_frame(kNv12, {{square(0)}}), kNv12);
      if (testing::Value(pipeline.pull().detections(), finds_square(0))) return true;
    }
    return false;
  };
  pipeline.play();
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(results_come());
  // The bound holds only where usual batches take under half of it, and a sanitizer makes them slow.
  pipeline.set("detect", "max-latency", concat(200 + 4 * std::stoi(pipeline.stat("batch-ms"))));
  ASSERT_TRUE(results_come());

  BufferPtr white = draw_frame(kNv12, {{{0, 0, 256, 192}, {255, 255, 255}}});
  pipeline.push(BufferPtr(gst_buffer_ref(white.get())), kNv12);
  EXPECT_FALSE(pipeline.pull().detections());
  EXPECT_NE(pipeline.stat("overloaded"), "0");
  EXPECT_TRUE(results_come());
  ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
  EXPECT_EQ(GST_MINI_OBJECT_REFCOUNT_VALUE(white.get()), 1);
}

TEST(Overload, NeverSkipsAFileOrAStreamWithNoBound) {
  for (const auto& [live, bound] : {std::pair{"false", "1"}, {"true", "0"}}) {
    Pipeline pipeline(overloaded(live, bound));
    EXPECT_EQ(inferred_of_burst(pipeline, 12), 12) << live;
  }
}

TEST(Stats, ArePostedAlsoWhileNoFramesCome) {
  Pipeline pipeline(concat(kSource, "torchdetect name=detect stats-interval=10 model=", toy_model("v8"), kSink));
  EXPECT_EQ(inferred_of_burst(pipeline, 3), 3);
  pipeline.posted(GST_MESSAGE_ELEMENT);
  for (int i = 0; i < 3; ++i) {
    const MiniPtr<GstMessage> message(
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), 60 * GST_SECOND, GST_MESSAGE_ELEMENT));
    ASSERT_TRUE(message && gst_message_has_name(message.get(), "torchdetect-stats"));
    guint64 frames = 0;
    gst_structure_get_uint64(gst_message_get_structure(message.get()), "frames", &frames);
    EXPECT_TRUE(frames == 3 || i == 0) << frames;  // The first may have been under way.
  }
  EXPECT_GT(std::stod(pipeline.stat("batch-ms")), 0);
}

// The bins that pass a message on may be freed as soon as the stop returns.
TEST(Stats, ThatAreUnderWayArriveBeforeAStopReturns) {
  static std::atomic<bool> passing;
  const auto dawdle = [](GstBus* /*bus*/, GstMessage* message, gpointer /*data*/) {
    if (gst_message_has_name(message, "torchdetect-stats") == FALSE) return GST_BUS_PASS;
    passing = true;
    std::this_thread::sleep_for(300ms);
    passing = false;
    return GST_BUS_PASS;
  };
  const Pipeline pipeline(concat(kSource, "torchdetect stats-interval=400 model=", toy_model("v8"), kSink));
  gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline.get()), dawdle, nullptr, nullptr);
  pipeline.play();
  for (int waits = 0; !passing; ++waits) {
    ASSERT_LT(waits, 60000);
    std::this_thread::sleep_for(1ms);
  }
  ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
  EXPECT_FALSE(passing);
}

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// Prints the longest of the calls that it has timed. A test cannot hold a shared machine to a time.
class Stopwatch {
 public:
  explicit Stopwatch(const char* what) : what_(what) {}
  ~Stopwatch() { std::cout << "Longest " << what_ << ": " << longest_ / 1ms << " ms (target: under 2000)\n"; }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

  bool time(const std::function<bool()>& call) {
    const auto began = std::chrono::steady_clock::now();
    const bool succeeded = call();
    longest_ = std::max(longest_, std::chrono::steady_clock::now() - began);
    return succeeded;
  }

  bool stop(const Pipeline& pipeline) {
    return time([&] { return pipeline.reach(GST_STATE_NULL); });
  }

 private:
  const char* what_;
  std::chrono::nanoseconds longest_{};
};

// Repeats the step `count` times in the long form of the tests, and a few times otherwise.
void expect_nothing_left_by(const std::function<void()>& step, int count) {
  // An ended task's thread idles in its pool for half a second, and GLib would then keep it for later.
  g_thread_pool_set_max_unused_threads(0);
  for (int i = 0; i < 5; ++i) step();
  std::this_thread::sleep_for(700ms);
  const std::ptrdiff_t threads = entries_in("/proc/self/task");
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  const int steps = std::getenv("GST_TORCH_ALL_TESTS") != nullptr ? count : 20;
  for (int i = 0; i < steps; ++i) step();
  for (int i = 0; i < 300 && entries_in("/proc/self/task") > threads; ++i) std::this_thread::sleep_for(100ms);
  EXPECT_LE(entries_in("/proc/self/task"), threads);
  EXPECT_LE(entries_in("/proc/self/fd"), descriptors);
  std::cout << "After " << steps << " times: " << entries_in("/proc/self/task") << " threads (" << threads
            << " before), " << entries_in("/proc/self/fd") << " descriptors (" << descriptors << " before)\n";
}

class Churn : public EverySetting {};
RUN_IN_EVERY_SETTING(Churn);

TEST_P(Churn, StreamsComeAndGoWithoutHarmingOthersOrLeavingAnything) {
  Pipeline steady(kSource + detect() + kSink);
  steady.play();
  int frames = 0;
  Stopwatch stops("stop");
  const auto cycle = [&] {
    const Pipeline passing(
        concat("videotestsrc is-live=true ! ", kNv12, " ! ", detect("overlay=true stats-interval=1"), kSink));
    for (int restart = 0; restart < 2; ++restart) {
      passing.play();
      steady.push(draw_frame(kNv12, {{square(frames)}}), kNv12);
      EXPECT_THAT(steady.pull().detections(), finds_square(frames++));
      if (restart == 0) passing.pull();  // The other time it is stopped with its first frame under way.
      ASSERT_TRUE(stops.stop(passing));
    }
  };
  expect_nothing_left_by(cycle, 500);
}

TEST_P(Churn, SeeksLeaveNothing) {
  const Pipeline pipeline(concat("videotestsrc ! ", kNv12, " ! ", detect(), kSink, " max-buffers=2"));
  ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
  GstClockTime target = 0;
  Stopwatch seeks("seek");
  expect_nothing_left_by(
      [&] {
        target = (target + 7 * GST_SECOND) % (100 * GST_SECOND);
        ASSERT_TRUE(seeks.time([&] {
          return gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                         static_cast<gint64>(target)) != FALSE;
        }));
        EXPECT_EQ(GST_BUFFER_PTS(pipeline.pull().buffer()), target);
      },
      500);
  EXPECT_TRUE(Stopwatch("stop").stop(pipeline));
}

TEST_P(Churn, SizeChangesLeaveNothing) {
  Pipeline pipeline(kSource + detect("overlay=true") + kSink);
  pipeline.play();
  int index = 0;
  expect_nothing_left_by(
      [&] {
        const std::string caps =
            concat("video/x-raw,format=NV12,framerate=30/1,width=", 200 + ++index % 29 * 2, ",height=192");
        pipeline.push(draw_frame(caps, {{square(1)}}), caps);
        EXPECT_THAT(pipeline.pull().detections(), finds_square(1));
      },
      100);
  EXPECT_TRUE(Stopwatch("stop").stop(pipeline));
}

}  // namespace
}  // namespace gsttorch::test
