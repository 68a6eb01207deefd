// torchcamerasrc with no server, so that the sanitizers and the leaks tracer see it too.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// A loopback port that refuses connections. It stays bound, so that no other program takes it.
class ClosedPort {
 public:
  ClosedPort() {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof(address_);
    if (socket_ < 0 || bind(socket_, address, size) != 0 || getsockname(socket_, address, &size) != 0) {
      throw std::runtime_error("Cannot bind a port");
    }
  }
  ~ClosedPort() { close(socket_); }
  ClosedPort(const ClosedPort&) = delete;
  ClosedPort& operator=(const ClosedPort&) = delete;

  int number() const { return ntohs(address_.sin_port); }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{};
};

class CameraSource : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* needed : {"rtpbin", "parsebin", "jpegenc", "avimux"}) {
      if (!ObjectPtr<GstElementFactory>(gst_element_factory_find(needed))) GTEST_SKIP() << "No " << needed;
    }
  }

  // Three frames of a red ball.
  std::string record() const {
    const std::string path = folder_ / "clip.avi";
    const Pipeline recorder(concat("videotestsrc pattern=ball foreground-color=0xffff0000 num-buffers=3 ! ", kNv12,
                                   " ! jpegenc ! avimux ! filesink location=", path));
    recorder.play();
    EXPECT_EQ(recorder.wait_for(GST_MESSAGE_EOS), "eos");
    return path;
  }

  TempFolder folder_;
};

TEST_F(CameraSource, RetriesACameraThatIsOffUntilItIsStoppedOrEnded) {
  const ClosedPort port;
  const Pipeline pipeline(concat("torchcamerasrc uri=rtsp://ann:secret@127.0.0.1:", port.number(), "/cam", kSink));
  for (int start = 0; start < 2; ++start) {
    ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
    pipeline.play();
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_WARNING), HasSubstr("cannot be reached"));
    ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
  }
  gst_element_send_event(pipeline.get(), gst_event_new_eos());
  EXPECT_THAT(pipeline.pull_all(), IsEmpty());
}

TEST_F(CameraSource, LoopsAFileThroughPausesAndRestarts) {
  const Pipeline pipeline(concat("torchcamerasrc loop=true uri=file://", record(),
                                 " ! torchdetect device=cpu max-latency=0 model=", toy_model("v8"), kSink));
  for (const GstState rest : {GST_STATE_PAUSED, GST_STATE_NULL, GST_STATE_READY}) {
    pipeline.play();
    for (int i = 0; i < 4; ++i) EXPECT_THAT(pipeline.pull().detections(), testing::Optional(testing::SizeIs(1)));
    EXPECT_THAT(pipeline.posted(static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING)), IsEmpty());
    ASSERT_TRUE(pipeline.reach(rest));
  }
}

TEST_F(CameraSource, TriesEachDecoderOnAFileThatNoneReads) {
  std::string bytes = read_file(record());
  // Wipes the marker before each frame's size.
  for (std::size_t at = 0; (at = bytes.find("\xff\xc0", at)) != std::string::npos;) bytes.replace(at, 2, 2, '\0');
  const Pipeline pipeline(concat("torchcamerasrc uri=file://", folder_.write("damaged.avi", bytes), kSink));
  pipeline.play();
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("The video is damaged"));
}

}  // namespace
}  // namespace gsttorch::test
