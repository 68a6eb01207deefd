// torchfilesrc's threads and decoders, here so that the sanitizers and the leaks tracer see them too.
#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

// In Base64, and all plain red: two pictures of 4x2, and three frames of 16x16.
constexpr const char* kRedTiff =
    "SUkqAAgAAAAKAAABBAABAAAABAAAAAEBBAABAAAAAgAAAAIBAwADAAAAhgAAAAMBAwABAAAAAQAAAAYBAwABAAAAAgAAABEBBAABAAAAjAAAABUB"
    "AwABAAAAAwAAABYBBAABAAAAAgAAABcBBAABAAAAGAAAABwBAwABAAAAAQAAAAAAAAAIAAgACAD/AAD/AAD/AAD/AAD/AAD/AAD/AAD/AAA=";
constexpr const char* kRedWebp = "UklGRhwAAABXRUJQVlA4TA8AAAAvA0AAAAcQ/Y/+ByKi/wEA";
constexpr const char* kRedAv1 =
    "REtJRgAAIABBVjAxEAAQABkAAAABAAAAAwAAAAAAAAAlAAAAAAAAAAAAAAASAAoKAAAAAZ/59fMAgDIVEACigAACQAAAAHidaVkx13gYOMGAFgAA"
    "AAEAAAAAAAAAEgAyEjADwIAAAEa0AAACQAAAgAB2kBYAAAACAAAAAAAAABIAMhIwBcEEAAAGwAAAAoAAAIAAeZA=";

class FileSource : public testing::Test {
 protected:
  static constexpr std::size_t kFrames = 9;

  void SetUp() override {
    for (const char* needed : {"avimux", "jpegenc", "pngenc"}) {
      if (!has_element(needed)) GTEST_SKIP() << "No " << needed;
    }
    record("a.jpg", 1, "jpegenc");
    record("b.avi", 5, "jpegenc ! avimux");
    record("c.png", 1, "pngenc");
    unpack("d.tif", kRedTiff);
    unpack("e.webp", kRedWebp);
  }

  static bool has_element(const char* name) {
    return ObjectPtr<GstElementFactory>(gst_element_factory_find(name)) != nullptr;
  }

  void record(const std::string& name, int frames, const std::string& coding) const {
    const Pipeline recorder(concat("videotestsrc pattern=red num-buffers=", frames,
                                   " ! video/x-raw,width=32,height=16 ! ", coding,
                                   " ! filesink location=", folder_ / name));
    recorder.play();
    recorder.wait_for(GST_MESSAGE_EOS);
  }

  void unpack(const std::string& name, const char* base64) const {
    std::string bytes = base64;
    gsize size = 0;
    g_base64_decode_inplace(bytes.data(), &size);
    folder_.write(name, bytes.substr(0, size));
  }

  std::string source(const std::string& glob = "*") const {
    return concat("torchfilesrc name=files location=", folder_ / glob);
  }

  static void expect_red(const std::vector<Received>& frames) {
    for (const Received& frame : frames) {
      const std::vector<std::uint8_t> rgb = frame.rgb();
      EXPECT_GT(rgb.at(0), 200);
      EXPECT_LT(rgb.at(1), 30);
    }
  }

  TempFolder folder_;
};

TEST_F(FileSource, PlaysEveryKindAgainAfterAStop) {
  const Pipeline pipeline(source() + kSink);
  for (int run = 0; run < 2; ++run) {
    ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
    const std::vector<Received> frames = pipeline.pull_all();
    EXPECT_EQ(frames.size(), kFrames);
    expect_red(frames);
    ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));  // In READY, appsink remembers the EOS.
  }
}

TEST_F(FileSource, DecodesAv1) {
  if (!has_element("torchav1dec") || !has_element("ivfparse") || !has_element("av1parse")) GTEST_SKIP() << "No AV1";
  unpack("f.ivf", kRedAv1);
  const Pipeline pipeline(source("f.ivf") + kSink);
  pipeline.play();
  const std::vector<Received> frames = pipeline.pull_all();
  EXPECT_EQ(frames.size(), 3);
  expect_red(frames);
}

TEST_F(FileSource, WarnsOnceOfEachFileThatIsCutShort) {
  for (const char* name : {"a.jpg", "b.avi", "c.png", "d.tif", "e.webp"}) {
    const std::string whole = read_file(folder_ / name);
    folder_.write(concat("cut-", name), whole.substr(0, whole.size() * 3 / 4));
  }
  const Pipeline pipeline(source() + kSink);
  pipeline.play();
  EXPECT_GE(pipeline.pull_all().size(), kFrames);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING),
              testing::AllOf(testing::SizeIs(5), testing::Each(testing::HasSubstr("/cut-"))));
}

TEST_F(FileSource, StopsWhereverDownstreamHoldsItUp) {
  const Pipeline pipeline(source() + kSink + " max-buffers=1");
  for (std::size_t taken = 0; taken < kFrames; ++taken) {
    ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
    for (std::size_t frame = 0; frame < taken; ++frame) pipeline.pull();
    ASSERT_TRUE(pipeline.reach(GST_STATE_READY));
  }
  EXPECT_THAT(pipeline.posted(static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING)),
              testing::IsEmpty());
}

TEST_F(FileSource, StopsAloneWhileDownstreamIsBlocked) {
  for (const char* glob : {"a.jpg", "b.avi"}) {
    const Pipeline pipeline(source(glob) + kSink);
    // In PAUSED, the sink holds the thread that brought it the first frame.
    ASSERT_TRUE(pipeline.reach(GST_STATE_PAUSED));
    EXPECT_EQ(gst_element_set_state(pipeline.element("files"), GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_ERROR), testing::IsEmpty());
  }
}

TEST_F(FileSource, EndsInTheMidstOfAVideoWhenAsked) {
  const Pipeline pipeline(source("[b-e].*") + kSink + " max-buffers=1");
  pipeline.play();
  pipeline.pull();
  ASSERT_TRUE(gst_element_send_event(pipeline.element("files"), gst_event_new_eos()));
  EXPECT_LE(pipeline.pull_all().size(), 2);  // One may be in the sink, and one on its way there.
  EXPECT_TRUE(gst_app_sink_is_eos(GST_APP_SINK(pipeline.element("out"))));
}

}  // namespace
}  // namespace gsttorch::test
