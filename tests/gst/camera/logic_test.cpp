#include <gtest/gtest.h>

#include <array>
#include <future>
#include <thread>
#include <vector>

#include "engine/core/backoff.hpp"
#include "gst/base/credentials.hpp"
#include "gst/camera/decoder_init_slot.hpp"
#include "gst/camera/timeline.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

TEST(DecoderInitSlot, OneThatIsNeverReleasedDelaysTheNextOnlyBriefly) {
  const auto began = std::chrono::steady_clock::now();
  std::array<DecoderInitSlot, 3> slots;
  for (DecoderInitSlot& slot : slots) slot.acquire();
  EXPECT_GE(std::chrono::steady_clock::now() - began, 2 * DecoderInitSlot::kMaxHoldTime);
}

// There are so many slots that a test would time out if each were held to its limit.
class LongSlotQueue : public testing::Test {
 protected:
  static constexpr auto kTimeout = 100 * DecoderInitSlot::kMaxHoldTime;

  void SetUp() override {
    for (DecoderInitSlot& slot : slots) waits.push_back(std::async(std::launch::async, [&] { slot.acquire(); }));
    std::this_thread::sleep_for(DecoderInitSlot::kMaxHoldTime);  // For them to join.
  }

  void TearDown() override {
    for (DecoderInitSlot& slot : slots) slot.release();
  }

  std::array<DecoderInitSlot, 400> slots;
  std::vector<std::future<void>> waits;
};

TEST_F(LongSlotQueue, MovesAsSoonAsASlotIsReleased) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  DecoderInitSlot last;
  const auto wait = std::async(std::launch::async, [&] { last.acquire(); });
  for (DecoderInitSlot& slot : slots) slot.release();
  EXPECT_EQ(wait.wait_until(deadline), std::future_status::ready);
}

TEST_F(LongSlotQueue, ReleasingASlotEndsItsWait) {
  slots.back().release();
  EXPECT_EQ(waits.back().wait_for(kTimeout), std::future_status::ready);
}

TEST(Backoff, DoublesUpToFiveSeconds) {
  int failures = 0;
  for (const auto expected : {250ms, 500ms, 1000ms, 2000ms, 4000ms, 5000ms, 5000ms}) {
    EXPECT_EQ(backoff(failures++), expected);
  }
  EXPECT_EQ(backoff(1'000'000), 5s);
}

TEST(Redact, HidesEveryKindOfPassword) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rtsp://ann:secret@cam:554/a", "rtsp://ann:***@cam:554/a"},
      {"rtsp://ann:s@e/c:r?e#t@cam/a", "rtsp://ann:***@cam/a"},
      {"rtsp://:secret@cam", "rtsp://:***@cam"},
      {"ann:secret@cam/a", "ann:***@cam/a"},
      {"rtsp:/ann:secret@cam/a", "rtsp:***@cam/a"},
      {"rtsp://cam/a?user=ann&PassWord=secret&channel=1", "rtsp://cam/a?user=ann&PassWord=***&channel=1"},
      {"rtsp://cam/a?loginuse=ann&loginpas=secret&auth=secret", "rtsp://cam/a?loginuse=ann&loginpas=***&auth=***"},
      {"rtsp://cam/user=ann_pwd=secret", "rtsp://cam/user=ann_pwd=***"},
      {"rtsp://cam:554/a?password=sec@ret", "rtsp://cam:***"},
  };
  for (const auto& [uri, shown] : cases) EXPECT_EQ(redact(uri), shown);
}

TEST(Redact, LeavesOtherUrisAlone) {
  for (const char* uri : {"", "rtsp://cam:554/a", "rtsp://ann@cam:554/a", "rtsp://[::1]/a", "file:///a@b.mp4"}) {
    EXPECT_EQ(redact(uri), uri);
  }
}

TEST(SplitLogin, TakesPasswordsEscapedOrNot) {
  for (const char* uri : {"rtsp://ann:a%40b%2Fc@cam:554/a", "rtsp://ann:a@b%2Fc@cam:554/a"}) {
    const Login login = split_login(uri);
    EXPECT_EQ(login.location, "rtsp://cam:554/a");
    EXPECT_EQ(login.user, "ann");
    EXPECT_EQ(login.password, "a@b/c");
  }
  EXPECT_EQ(split_login("rtsp://ann:a/b#100%@cam/a").password, "a/b#100%");
}

TEST(SplitLogin, LeavesAnAtSignInThePath) {
  EXPECT_EQ(split_login("rtsp://cam:554/a@b").location, "rtsp://cam:554/a@b");
  EXPECT_EQ(split_login("rtsp://ann:secret@cam/a@b").location, "rtsp://cam/a@b");
}

TEST(Timeline, KeepsTheAgeOfAFrameAcrossAPause) {
  Timeline timeline;
  EXPECT_EQ(timeline.received(900ms, 1s, 10s), 9900ms);
  EXPECT_EQ(timeline.received(940ms, 1040ms, 10043ms), 9940ms);
  EXPECT_EQ(timeline.received(5900ms, 6s, 11s), 10900ms);
}

TEST(Timeline, JoinsPassesAndSkipsABlockage) {
  Timeline timeline;
  EXPECT_EQ(timeline.advance(timeline.replayed(80ms, 5s), 40ms), 5s);
  EXPECT_EQ(timeline.advance(timeline.replayed(120ms, 5s), 40ms), 5040ms);
  timeline.restart();
  EXPECT_EQ(timeline.advance(timeline.replayed(80ms, 5050ms), 40ms), 5080ms);
  EXPECT_EQ(timeline.advance(timeline.replayed(120ms, 9s), 40ms), 9s);
  EXPECT_EQ(timeline.replayed(160ms, 9s), 9040ms);
}

TEST(Timeline, PacesAStillPicture) {
  Timeline timeline;
  timeline.advance(timeline.replayed(0s, 1s), std::nullopt);
  timeline.restart();
  EXPECT_EQ(timeline.replayed(0s, 1s), 1040ms);
}

TEST(Timeline, NeverGoesBack) {
  Timeline timeline;
  EXPECT_EQ(timeline.advance(2s, std::nullopt), 2s);
  EXPECT_GT(timeline.advance(1s, std::nullopt), 2s);
}

}  // namespace
}  // namespace gsttorch::camera
