// Every format in the caps is read and drawn on as GStreamer's own converter understands it.
#include "engine/core/text.hpp"
#include "engine/inference/cpu_letterbox.hpp"
#include "gst/base/mapped_frame.hpp"
#include "tests/support/pipeline.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::Optional;

std::vector<std::string> all_formats() {
  const CapsPtr caps = supported_caps();
  const GValue* list = gst_structure_get_value(gst_caps_get_structure(caps.get(), 0), "format");
  std::vector<std::string> names(gst_value_list_get_size(list));
  for (guint i = 0; i < names.size(); ++i) names[i] = g_value_get_string(gst_value_list_get_value(list, i));
  return names;
}

class Formats : public EverySetting {
 protected:
  // Those of our formats that can reach the element in this setting.
  static std::vector<std::string> formats() {
    std::vector<std::string> names = all_formats();
    if (*GetParam().upload != 0) std::erase_if(names, [](const std::string& name) { return !uploads(name); });
    return names;
  }

  // Whether cudaupload manages, with none of our elements there.
  static bool uploads(const std::string& format) {
    Pipeline pipeline(concat(kSource, GetParam().upload, "fakesink"));
    pipeline.play();
    pipeline.push(draw_frame(caps_for(format), {}), caps_for(format));
    pipeline.end();
    const bool works = pipeline.wait_for(static_cast<GstMessageType>(GST_MESSAGE_EOS | GST_MESSAGE_ERROR)) ==
                       "eos";  // NOLINT(*EnumCastOutOfRange)
    if (!works) std::cout << "cudaupload refuses " << format << '\n';
    return works;
  }

  static std::string caps_for(const std::string& format, const std::string& more = "") {
    return concat("video/x-raw,format=", format, ",width=255,height=191,framerate=30/1", more);
  }
};
RUN_IN_EVERY_SETTING(Formats);

TEST_P(Formats, AreReadAndDrawnOnAtOddSizes) {
  const std::vector<std::string> all = formats();
  ASSERT_GT(all.size(), 15);
  const Pipeline keeps_the_model(kSource + detect() + kSink);
  keeps_the_model.play();
  for (const std::string& format : all) {
    if (format.starts_with("GRAY")) continue;  // The toy models need colour.
    SCOPED_TRACE(format);
    Pipeline pipeline(kSource + detect("overlay=true") + kSink);
    pipeline.play();
    const Rect corner{180, 120, 75, 71};
    pipeline.push(draw_frame(caps_for(format), {{square(25)}, {corner, {0, 0, 255}}}), caps_for(format));
    const Received frame = pipeline.pull();
    EXPECT_EQ(frame.format().info.finfo->name, format);
    EXPECT_THAT(frame.detections(),
                Optional(ElementsAre(is_object("red", square(25), kTolerance), is_object("blue", corner, kTolerance))));
    // The left end of the first label's plate, which has class 0's green.
    const auto pixel = frame.rgb();
    const std::size_t at = (static_cast<std::size_t>(square(25).y - 8) * 255 + square(25).x + 1) * 4;
    EXPECT_THAT((std::array<double, 3>{1.0 * pixel[at], 1.0 * pixel[at + 1], 1.0 * pixel[at + 2]}),
                testing::Pointwise(testing::DoubleNear(25), {25, 211, 162}));
  }
}

TEST_P(Formats, TakeTheirMatrixAndRangeFromTheCaps) {
  Pipeline pipeline(kSource + detect() + kSink);
  pipeline.play();
  for (const char* colorimetry : {"bt601", "bt709", "bt2020", "1:4:0:0", "1:3:0:0"}) {
    const std::string caps = caps_for("Y444", concat(",colorimetry=(string)", colorimetry));
    pipeline.push(draw_frame(caps, {{square(0), {220, 40, 20}}}), caps);
    // The toy's confidence is 0.9 * (2R - G - B - 1). A wrong matrix or range moves it by 0.04 or more.
    const auto sure = testing::Field(&Detection::confidence, testing::FloatNear(0.9F * (380 / 255.0F - 1), 0.02F));
    EXPECT_THAT(pipeline.pull().detections(), Optional(ElementsAre(sure))) << colorimetry;
  }
}

TEST_P(Formats, MayHavePaddedStridesAndOffsets) {
  GstVideoInfo plain = VideoFormat(CapsPtr(gst_caps_from_string(kNv12)).get()).info;
  GstVideoInfo padded = plain;
  GstVideoAlignment alignment{4, 16, 8, 30, {63, 63, 63, 63}};
  ASSERT_TRUE(gst_video_info_align(&padded, &alignment));
  BufferPtr buffer(gst_buffer_new_allocate(nullptr, padded.size, nullptr));
  gst_buffer_memset(buffer.get(), 0, 0xFF, padded.size);
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, 256, 192, 2,
                                 padded.offset, padded.stride);
  GstVideoFrame from;
  GstVideoFrame to;
  ASSERT_TRUE(gst_video_frame_map(&from, &plain, draw_frame(kNv12, {{square(40)}}).get(), GST_MAP_READ));
  ASSERT_TRUE(gst_video_frame_map(&to, &plain, buffer.get(), GST_MAP_WRITE));
  gst_video_frame_copy(&to, &from);
  gst_video_frame_unmap(&from);
  gst_video_frame_unmap(&to);

  Pipeline pipeline(kSource + detect() + kSink);
  pipeline.play();
  pipeline.push(std::move(buffer), kNv12);
  EXPECT_THAT(pipeline.pull().detections(), finds_square(40));
}

TEST_P(Formats, MayBe8K) {
  Pipeline pipeline(kSource + detect("overlay=true") + kSink);
  pipeline.play();
  const std::string caps = "video/x-raw,format=NV12,width=7680,height=4320,framerate=30/1";
  const Rect area{3000, 1200, 2400, 1800};
  pipeline.push(draw_frame(caps, {{area}}), caps);
  EXPECT_THAT(pipeline.pull().detections(), Optional(ElementsAre(is_object("red", area, 60))));
}

TEST(FrameSize, PastTheLimitIsRefusedAtNegotiation) {
  const ObjectPtr<GstElement> element(gst_element_factory_make("torchdetect", nullptr));
  const auto accepts = [&](int width) {
    const std::string caps = concat("video/x-raw,format=NV12,height=2,framerate=30/1,width=", width);
    return gst_pad_query_accept_caps(GST_PAD(element->sinkpads->data),
                                     CapsPtr(gst_caps_from_string(caps.c_str())).get());
  };
  EXPECT_TRUE(accepts(16384));
  EXPECT_FALSE(accepts(16385));
}

// Seeded waves, slow enough that it does not matter how chroma is interpolated.
BufferPtr waves(const GstVideoInfo& rgb, std::mt19937& random) {
  std::vector<std::uint8_t> bytes(rgb.size);
  const auto phase = static_cast<double>(random() % 100);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const std::size_t pixel = i / 4;
    const std::size_t row = pixel / rgb.width;
    const auto channel = static_cast<double>(i % 4);
    const double angle = static_cast<double>(pixel % rgb.width + row) / (300 + 100 * channel) + phase * channel;
    bytes[i] = static_cast<std::uint8_t>(128 + 100 * std::sin(angle));
  }
  return BufferPtr(gst_buffer_new_memdup(bytes.data(), bytes.size()));
}

// By way of sixteen bits, since GStreamer's matrices for eight are up to six steps off.
std::vector<float> their_rgb(GstBuffer* frame, const GstVideoInfo& info) {
  const GstVideoInfo wide = rgb_like(info, GST_VIDEO_FORMAT_ARGB64);
  std::vector<std::uint16_t> samples(wide.size / 2);
  gst_buffer_extract(convert(frame, info, wide).get(), 0, samples.data(), wide.size);
  std::vector<float> values;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (i % 4 != 0) values.push_back(static_cast<float>(samples[i]) / 257);
  }
  return values;
}

TEST(Colours, AreThoseOfGStreamersConverterInEveryFormat) {
  std::mt19937 random(1);
  for (const std::string& name : all_formats()) {
    const bool yuv =
        GST_VIDEO_FORMAT_INFO_IS_YUV(gst_video_format_get_info(gst_video_format_from_string(name.c_str())));
    for (const char* more : {"bt601", "bt709", "bt2020", "1:4:0:0", "1:3:0:0", "bt601,interlace-mode=interleaved"}) {
      const Size size{1 + static_cast<int>(random() % 99), 4 + 4 * static_cast<int>(random() % 20)};
      const std::string text = concat("video/x-raw,framerate=30/1,format=", name, ",width=", size.width,
                                      ",height=", size.height, yuv ? concat(",colorimetry=(string)", more) : "");
      const CapsPtr caps(gst_caps_from_string(text.c_str()));
      const VideoFormat format(caps.get());
      const GstVideoInfo rgb = rgb_like(format.info, GST_VIDEO_FORMAT_RGBx);
      const BufferPtr frame = convert(waves(rgb, random).get(), rgb, format.info);
      const std::vector<float> expected = their_rgb(frame.get(), format.info);
      std::vector<float> ours(expected.size());
      letterbox_on_cpu(MappedFrame<Space::host>(frame.get(), format, Access::read).frame(),
                       fit(whole(size), size, Resize::stretch), {.deviation = {1, 1, 1}}, size,
                       HostPointer<float>(ours.data()));
      // The wrong matrix or range would differ by 15 or more.
      EXPECT_LT(largest_difference(ours, expected), 4) << text;
    }
  }
}

TEST_P(Formats, MayBeGreyOrOnePixel) {
  Pipeline pipeline(kSource + detect("overlay=true") + kSink);
  pipeline.play();
  std::vector<std::string> all{"video/x-raw,format=RGBx,width=1,height=1,framerate=30/1"};
  if (std::ranges::count(formats(), "GRAY8") > 0) all.push_back(caps_for("GRAY8"));
  for (const std::string& caps : all) {
    pipeline.push(draw_frame(caps, {}), caps);
    EXPECT_THAT(pipeline.pull().detections(), Optional(testing::IsEmpty())) << caps;
  }
}

}  // namespace
}  // namespace gsttorch::test
