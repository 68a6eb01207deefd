// torchpublish, when it writes to a pipe.
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string frames(int count) {
  return concat("videotestsrc num-buffers=", count, " ! ", kNv12, " ! ");
}

std::string named_pipe(const TempFolder& folder) {
  const std::string path = folder / "pipe";
  EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
  return path;
}

TEST(PipeReader, ThatStallsDoesNotHoldUpTheStop) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Pipeline pipeline(concat(frames(-1), "torchpublish location=/dev/fd/", ends[1], " ! fakesink"));
  pipeline.play();
  for (pollfd room{ends[1], POLLOUT, 0}; poll(&room, 1, 0) > 0;) std::this_thread::sleep_for(10ms);
  EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
  for (const int end : ends) close(end);
}

TEST(PipeReader, ThatGoesIsAnError) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Pipeline pipeline(concat(frames(-1), "torchpublish location=/dev/fd/", ends[1], " ! fakesink"));
  ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
  close(ends[0]);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("The program that read them has gone"));
  EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
  close(ends[1]);
}

TEST(PipeReader, ThatComesLateGetsEveryLineAndTheEnd) {
  for (const auto& [count, content, lines] : {std::tuple{5, "frames", 5}, {5, "events", 0}, {0, "frames", 0}}) {
    const TempFolder folder;
    const std::string path = named_pipe(folder);
    const Pipeline pipeline(concat(frames(count), "torchpublish content=", content, " location=", path, " ! fakesink"));
    pipeline.play();
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_WARNING), HasSubstr("Nothing reads the pipe"));
    std::this_thread::sleep_for(100ms);
    auto reader = std::async(std::launch::async, read_file, path);
    EXPECT_NE(pipeline.wait_for(GST_MESSAGE_EOS), "");
    EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
    EXPECT_EQ(std::ranges::count(reader.get(), '\n'), lines) << count << ' ' << content;
  }
}

TEST(PipeReader, MayMakeThePipeAnewBeforeItReads) {
  const TempFolder folder;
  const std::string path = named_pipe(folder);
  const Pipeline pipeline(concat(frames(5), "torchpublish location=", path, " ! fakesink"));
  pipeline.play();
  ASSERT_EQ(unlink(path.c_str()), 0);
  std::this_thread::sleep_for(200ms);
  auto reader = std::async(std::launch::async, read_file, named_pipe(folder));
  EXPECT_NE(pipeline.wait_for(GST_MESSAGE_EOS), "");
  EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
  EXPECT_EQ(std::ranges::count(reader.get(), '\n'), 5);
}

TEST(PipeReader, ThatNeverComesDoesNotHoldUpTheStop) {
  for (const int count : {0, -1}) {
    const TempFolder folder;
    const Pipeline pipeline(concat(frames(count), "torchpublish location=", named_pipe(folder), " ! fakesink"));
    pipeline.play();
    std::this_thread::sleep_for(100ms);
    EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
  }
}

}  // namespace
}  // namespace gsttorch::test
