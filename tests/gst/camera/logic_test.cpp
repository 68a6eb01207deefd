#include <gtest/gtest.h>

#include <array>
#include <future>
#include <thread>
#include <vector>

#include "engine/core/backoff.hpp"
#include "gst/camera/timeline.hpp"
#include "gst/camera/turn.hpp"
#include "gst/camera/uri.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

TEST(Turn, OneThatNeverEndsHoldsTheNextUpOnlyForAWhile) {
  const auto began = std::chrono::steady_clock::now();
  std::array<Turn, 3> turns;
  for (Turn& turn : turns) turn.await();
  EXPECT_GE(std::chrono::steady_clock::now() - began, 2 * Turn::kLongest);
}

// So many that the line would outlast a test's patience if their turns had to run out.
class LongLine : public testing::Test {
 protected:
  static constexpr auto kPatience = 100 * Turn::kLongest;

  void SetUp() override {
    for (Turn& turn : turns) waits.push_back(std::async(std::launch::async, [&] { turn.await(); }));
    std::this_thread::sleep_for(Turn::kLongest);  // For them to join.
  }

  void TearDown() override {
    for (Turn& turn : turns) turn.end();
  }

  std::array<Turn, 400> turns;
  std::vector<std::future<void>> waits;
};

TEST_F(LongLine, MovesAsSoonAsATurnEnds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  Turn last;
  const auto wait = std::async(std::launch::async, [&] { last.await(); });
  for (Turn& turn : turns) turn.end();
  EXPECT_EQ(wait.wait_until(deadline), std::future_status::ready);
}

TEST_F(LongLine, EndingATurnEndsItsWait) {
  turns.back().end();
  EXPECT_EQ(waits.back().wait_for(kPatience), std::future_status::ready);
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
