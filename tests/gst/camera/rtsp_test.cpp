// The parts of an RTSP session that need no camera, and no waiting.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "engine/core/text.hpp"
#include "gst/camera/connection_end.hpp"
#include "gst/camera/rtsp/address.hpp"
#include "gst/camera/rtsp/challenge.hpp"
#include "gst/camera/rtsp/login_throttle.hpp"
#include "gst/camera/rtsp/rtp_clock.hpp"

namespace gsttorch::camera::rtsp_test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Answer = LoginThrottle::Answer;
using Result = LoginThrottle::Result;

constexpr Clock::time_point kStart(1000h);

// Tells whether the login was sent.
bool attempt(LoginThrottle& throttle, const std::string& path, Result result, Clock::duration time) {
  if (throttle.ask({path}, kStart + time) != Answer::granted) return false;
  throttle.complete({path}, 1, result, kStart + time);
  return true;
}

TEST(LoginThrottle, KeepsTryingAWrongPasswordFourTimesInTenMinutes) {
  LoginThrottle throttle;
  std::vector<std::int64_t> tries;
  for (auto time = 0s; time < 1300s; time += 5s) {
    if (attempt(throttle, "a", Result::refused, time)) tries.push_back(time.count());
  }
  EXPECT_THAT(tries, ElementsAre(0, 10, 40, 320, 605, 765, 925, 1085, 1245));
}

struct Unanswered {
  std::string path;
  int tries;
  bool is_right;
};

// Twenty sources, whose requests overlap, and a camera that now and then changes its mind.
std::vector<Clock::duration> failures_of_a_crowd(unsigned seed) {
  std::mt19937 random(seed);
  LoginThrottle throttle;
  std::vector<Unanswered> open;
  std::vector<Clock::duration> failures;
  bool is_right = true;
  for (Clock::duration time = 0s; time < 1h; time += 300ms) {
    if (random() % 300 == 0) is_right = !is_right;
    const Unanswered next{concat(random() % 20), 1 + static_cast<int>(random() % 2), is_right};
    if (throttle.ask({next.path, next.tries}, kStart + time) == Answer::granted) open.push_back(next);
    if (random() % 4 != 0) continue;
    for (const Unanswered& request : std::exchange(open, {})) {
      throttle.complete({request.path, request.tries}, request.tries,
                        request.is_right ? Result::accepted : Result::refused, kStart + time);
      if (!request.is_right) failures.insert(failures.end(), request.tries, time);
    }
  }
  return failures;
}

TEST(LoginThrottle, HoldsForACrowdAndACameraThatChangesItsMind) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const std::vector<Clock::duration> failures = failures_of_a_crowd(seed);
    ASSERT_GT(failures.size(), 8);
    for (std::size_t last = 4; last < failures.size(); ++last) {
      ASSERT_GT(failures[last] - failures[last - 4], 10min) << "Seed " << seed;
    }
  }
}

TEST(LoginThrottle, ABarredStreamDoesNotKeepTheOthersOff) {
  LoginThrottle throttle;
  ASSERT_TRUE(attempt(throttle, "barred", Result::refused, 0s));
  EXPECT_FALSE(attempt(throttle, "open", Result::accepted, 1s));
  EXPECT_FALSE(attempt(throttle, "barred", Result::refused, 10s));
  int failures = 1;
  for (auto time = 11s; time < 600s; ++time) {
    ASSERT_TRUE(attempt(throttle, "open", Result::accepted, time));
    failures += attempt(throttle, "barred", Result::refused, time) ? 1 : 0;
  }
  EXPECT_EQ(failures, 3);
}

TEST(LoginThrottle, SilenceCountsOnlyAgainstALoginThatIsNotKnownToBeGood) {
  LoginThrottle throttle;
  ASSERT_TRUE(attempt(throttle, "a", Result::unanswered, 0s));
  EXPECT_FALSE(attempt(throttle, "a", Result::accepted, 5s));
  ASSERT_TRUE(attempt(throttle, "a", Result::accepted, 10s));
  for (auto time = 11s; time < 30s; ++time) EXPECT_TRUE(attempt(throttle, "a", Result::unanswered, time));
}

TEST(LoginThrottle, StreamsThatAreSlowToAnswerLeaveRoomForTheOthers) {
  LoginThrottle throttle;
  ASSERT_TRUE(attempt(throttle, "prompt", Result::accepted, 0s));
  Clock::time_point now = kStart;
  for (int number = 0; number < 6; ++number) {
    ASSERT_EQ(throttle.ask({concat(number)}, now), Answer::granted);
    throttle.complete({concat(number)}, 1, Result::unanswered, now += 10s);
  }
  int granted = 0;
  for (int number = 0; number < 6; ++number) {
    granted += throttle.ask({concat(number)}, now += 1s) == Answer::granted ? 1 : 0;
  }
  EXPECT_EQ(granted, 2);
  EXPECT_EQ(throttle.ask({"prompt", 2}, now), Answer::granted);
}

// The example of RFC 7616, section 3.9.1.
TEST(Challenge, GivesTheStandardsDigests) {
  const auto answer = [](GChecksumType hash) {
    Challenge challenge{.hash = hash,
                        .realm = "http-auth@example.org",
                        .nonce = "7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v",
                        .qop = "auth"};
    return authorization(challenge, {.user = "Mufasa", .password = "Circle of Life"}, "GET", "/dir/index.html",
                         "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ");
  };
  EXPECT_THAT(answer(G_CHECKSUM_MD5), HasSubstr("8ca523f5e9506fed4657c9700eebdbec"));
  EXPECT_THAT(answer(G_CHECKSUM_SHA256), HasSubstr("753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"));
}

Target target_at(const std::string& uri) {
  const Login login = split_login(uri);
  const std::optional<Address> address = Address::parse(login.location);
  if (!address) throw std::invalid_argument(uri);
  return {*address, login};
}

TEST(Address, HasTheStandardPortsAndOneLine) {
  EXPECT_EQ(target_at("rtsp://cam/a").address.port(), 554);
  EXPECT_EQ(target_at("rtsps://cam/a").address.port(), 322);
  EXPECT_FALSE(Address::parse("rtsp://cam/a\r\nCSeq: 1"));
}

TEST(Address, TheLoginStaysWithItsHostThroughRedirects) {
  gst_init(nullptr, nullptr);
  const Target first = target_at("rtsp://ann:secret@cam/a");
  const Target away = redirected(first, first, "rtsp://cam/a", "rtsp://cam.example/b");
  EXPECT_FALSE(away.login.is_given());
  EXPECT_FALSE(redirected(first, away, "rtsp://cam.example/b", "c").login.is_given());
  EXPECT_EQ(redirected(first, away, "rtsp://cam.example/b", "rtsps://CAM:8322/a").login.password, "secret");
}

TEST(Address, JoinsATrackToItsStream) {
  gst_init(nullptr, nullptr);
  EXPECT_THAT(control_uris("rtsp://cam/a/", "t=1"), ElementsAre("rtsp://cam/a/t=1"));
  EXPECT_THAT(control_uris("rtsp://cam/a", "*"), ElementsAre("rtsp://cam/a"));
  EXPECT_THAT(control_uris("rtsp://cam/a", "rtsp://inner/t"), ElementsAre("rtsp://inner/t"));
  EXPECT_THAT(control_uris("rtsp://cam/a?c=1/", "t"),
              ElementsAre("rtsp://cam/a?c=1/t", "rtsp://cam/a/t?c=1", "rtsp://cam/t"));
  EXPECT_THAT(control_uris("rtsp://cam/a/", "/a/t"), ElementsAre("rtsp://cam/a/a/t", "rtsp://cam/a/t"));
}

struct Feed {
  Time interval = 40ms;
  int b_frames = 0;
  int frames = 1001;
  int first_sent = 0;
  // Of the time at which a frame was taken, and of that at which it was sent.
  std::function<Time(Time)> camera_clock = [](Time taken) { return taken; };
  std::function<Time(Time)> arrival = [](Time sent) { return sent; };
};

// The times of the frames, in the order in which they were taken. The RTP clock wraps around early on.
std::vector<Time> times_of(const Feed& feed) {
  RtpClock clock(90'000, 200ms);
  std::vector<Time> times(feed.frames);
  const int group = feed.b_frames + 1;
  for (int sent = feed.first_sent; sent < feed.frames; ++sent) {
    const int taken = sent == 0 ? 0 : ((sent - 1) % group == 0 ? sent + feed.b_frames : sent - 1);
    const auto ticks = static_cast<std::uint32_t>(feed.camera_clock(taken * feed.interval) * 90'000 / 1s - 100'000);
    const Time arrival = feed.arrival(sent * feed.interval);
    times.at(taken) = clock.timestamp_for(ticks, false, arrival);
    EXPECT_EQ(clock.timestamp_for(ticks, true, arrival), times.at(taken));
  }
  return times;
}

void expect_steps(const std::vector<Time>& times, Time least, Time most) {
  for (std::size_t index = 1; index < times.size(); ++index) {
    ASSERT_GE((times[index] - times[index - 1]).count(), least.count()) << "Frame " << index;
    ASSERT_LE((times[index] - times[index - 1]).count(), most.count()) << "Frame " << index;
  }
}

TEST(RtpClock, SpacesBFramesEvenlyDespiteJitter) {
  std::mt19937 random(1);
  for (const Time interval : {20ms, 40ms, 200ms}) {
    for (const int b_frames : {0, 1, 3, 4}) {
      const auto arrival = [&](Time sent) { return sent + static_cast<int>(random() % 60) * 1ms; };
      const std::vector<Time> times = times_of({.interval = interval, .b_frames = b_frames, .arrival = arrival});
      expect_steps(times, interval * 989 / 1000, interval * 1011 / 1000);
      EXPECT_LT(std::chrono::abs(times.back() - 1000 * interval), 60ms);
    }
  }
}

TEST(RtpClock, NeedsNoCorrectionWhereverBFramesAreJoined) {
  for (int first_sent = 0; first_sent <= 4; ++first_sent) {
    std::vector<Time> times = times_of({.b_frames = 3, .first_sent = first_sent});
    times.erase(times.begin(), times.begin() + 9);
    expect_steps(times, 40ms, 40ms);
  }
}

TEST(RtpClock, KeepsTheTimesOfFramesThatAStallHeldUp) {
  const auto arrival = [](Time sent) { return sent > 5s && sent < 7500ms ? Time(7500ms) : sent; };
  for (const int b_frames : {0, 3}) expect_steps(times_of({.b_frames = b_frames, .arrival = arrival}), 40ms, 40ms);
}

TEST(RtpClock, FollowsAClockThatDrifts) {
  for (const int per_mille : {995, 1005}) {
    const std::vector<Time> times = times_of({.camera_clock = [&](Time taken) { return taken * per_mille / 1000; }});
    expect_steps(times, 39ms, 41ms);
    EXPECT_GT(times.back(), 40s - 30ms);
    EXPECT_LT(times.back(), 40s + 120ms);
  }
}

TEST(RtpClock, PassesOverAJumpOfTheCamerasClock) {
  for (const Time jump : {Time(-1h), Time(-500ms), Time(3s), Time(1h)}) {
    expect_steps(times_of({.camera_clock = [&](Time taken) { return taken < 9s ? taken : taken + jump; }}), 40ms, 40ms);
  }
}

TEST(RtpClock, StaysNearThePresentWhateverTheCamerasClockDoes) {
  for (const int percent : {0, 50, 110, 300}) {
    const std::vector<Time> times = times_of({.camera_clock = [&](Time taken) { return taken * percent / 100; }});
    EXPECT_TRUE(std::ranges::is_sorted(times));
    EXPECT_LT(std::chrono::abs(times.back() - 40s), 1100ms) << percent;
  }
}

TEST(RtpClock, WorksOffABurstOfStoredFrames) {
  const std::vector<Time> times =
      times_of({.frames = 1501, .arrival = [](Time sent) { return std::max(sent, Time(800ms)); }});
  expect_steps(times, 30ms, 40ms);
  EXPECT_LE(times.back() - 60s, 100ms);
}

}  // namespace
}  // namespace gsttorch::camera::rtsp_test
