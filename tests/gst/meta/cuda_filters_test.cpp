// GStreamer's CUDA converters copy only the metas that have no tags, and never say how they moved the picture.
#include <gst/base/base.h>

#include "engine/core/text.hpp"
#include "engine/render/redaction/unseen.hpp"
#include "gst/meta/filter_watch.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test::cuda_filters {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class CudaConverters : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    if (!ObjectPtr<GstElementFactory>(gst_element_factory_find("cudaconvertscale"))) {
      GTEST_SKIP() << "GStreamer's CUDA converters need NVRTC";
    }
  }

  static Received redacted(const std::string& before, const std::string& between) {
    Pipeline pipeline(concat(kSource, "cudaupload ! ", kOnGpu, " ! ", before, " ! torchdetect device=cuda model=",
                             toy_model("v8"), " ! ", between, " ! torchoverlay mode=fill", kSink));
    return std::move(play_scenes(pipeline, {{{kRed}}}).at(0));
  }

  static constexpr const char* kOnGpu = "video/x-raw(memory:CUDAMemory)";
};

TEST_F(CudaConverters, HaveTheWholeFrameHiddenIfTheyFollowTheDetector) {
  for (const std::string& filter : {concat("cudascale ! ", kOnGpu, ",width=512,height=384"),
                                    concat("cudascale ! ", kOnGpu, ",width=640,height=192,pixel-aspect-ratio=1/1"),
                                    concat("cudaconvert ! ", kOnGpu, ",format=I420"),
                                    concat("cudaconvertscale video-direction=horiz ! ", kOnGpu, ",format=NV12"),
                                    concat("cudaconvert ! ", kOnGpu, ",format=I420 ! cudadownload ! video/x-raw")}) {
    const Received frame = redacted("identity", filter);
    EXPECT_TRUE(is_black(frame, whole(frame.format().size_of(frame.buffer())).area)) << filter;
  }
}

TEST_F(CudaConverters, DoNoHarmBeforeTheDetector) {
  const Received frame = redacted(concat("cudaconvert ! ", kOnGpu, ",format=I420"), "identity");
  EXPECT_TRUE(is_black(frame, kRed));
  EXPECT_TRUE(is_clear(frame, kBackground));
}

TEST(CudaUpload, LeavesTheMasksWhereTheyWere) {
  SKIP_WITHOUT_GPU();
  Pipeline pipeline(concat(kSource, "torchdetect device=cpu model=", toy_model("v8"),
                           " ! cudaupload ! video/x-raw(memory:CUDAMemory) ! torchoverlay mode=fill", kSink));
  const Received frame = std::move(play_scenes(pipeline, {{{kRed}}}).at(0));
  EXPECT_TRUE(is_black(frame, kRed));
  EXPECT_TRUE(is_clear(frame, kBackground));
}

// This needs no GPU. It copies metas as the converters do, between buffers whose memory only has CUDA's type.
class SimulatedConverter : public testing::Test {
 protected:
  static GType allocator_type() {
    const auto class_init = [](gpointer type_class, gpointer /*data*/) {
      GST_ALLOCATOR_CLASS(type_class)->free = [](GstAllocator* /*allocator*/, GstMemory* memory) { g_free(memory); };
    };
    static const GType type =
        g_type_register_static_simple(GST_TYPE_ALLOCATOR, "SimulatedCudaAllocator", sizeof(GstAllocatorClass),
                                      class_init, sizeof(GstAllocator), nullptr, {});
    return type;
  }

  static BufferPtr frame_on_gpu(Size size) {
    const ObjectPtr<GstAllocator> allocator(
        GST_ALLOCATOR(gst_object_ref_sink(g_object_new(allocator_type(), nullptr))));
    allocator->mem_type = "gst.cuda.memory";
    auto* memory = static_cast<GstMemory*>(g_malloc0(sizeof(GstMemory)));
    gst_memory_init(memory, kPlainMemory, allocator.get(), nullptr, 1, 0, 0, 1);
    BufferPtr frame(gst_buffer_new());
    gst_buffer_append_memory(frame.get(), memory);
    gst_buffer_add_video_meta(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, size.width, size.height);
    return frame;
  }

  // An element that writes to the GPU, and whose type has this name.
  static void register_filter(const char* factory, const char* type_name) {
    if (g_type_from_name(type_name) != 0) return;
    const auto class_init = [](gpointer type_class, gpointer /*data*/) {
      auto* element = GST_ELEMENT_CLASS(type_class);
      gst_element_class_set_static_metadata(element, "Simulated", "Filter", "Simulated", "gst-torch");
      const CapsPtr any(gst_caps_new_any());
      gst_element_class_add_pad_template(element,
                                         gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, any.get()));
      gst_element_class_add_pad_template(element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, any.get()));
      auto* filter = GST_BASE_TRANSFORM_CLASS(type_class);
      filter->transform = [](GstBaseTransform* /*self*/, GstBuffer* /*in*/, GstBuffer* /*out*/) { return GST_FLOW_OK; };
      filter->prepare_output_buffer = [](GstBaseTransform* self, GstBuffer* in, GstBuffer** out) {
        *out = gst_base_transform_is_passthrough(self) != FALSE ? in : frame_on_gpu(kWhole.size()).release();
        if (*out != in) GST_BASE_TRANSFORM_GET_CLASS(self)->copy_metadata(self, in, *out);
        return GST_FLOW_OK;
      };
    };
    gst_element_register(
        nullptr, factory, GST_RANK_NONE,
        g_type_register_static_simple(GST_TYPE_BASE_TRANSFORM, type_name, sizeof(GstBaseTransformClass), class_init,
                                      sizeof(GstBaseTransform), nullptr, {}));
  }

  FrameAnalysis converted(Size size) const {
    const BufferPtr output = frame_on_gpu(size);
    GstMetaTransformCopy all{FALSE, 0, static_cast<gsize>(-1)};
    gpointer state = nullptr;
    while (GstMeta* meta = gst_buffer_iterate_meta(input.get(), &state)) {
      const gchar* const* tags = gst_meta_api_type_get_tags(meta->info->api);
      if (tags != nullptr && tags[0] != nullptr) continue;
      meta->info->transform_func(output.get(), meta, input.get(), _gst_meta_transform_copy, &all);
    }
    return read_analysis(output.get(), size);
  }

  void detect() const {
    FrameAnalysis found{.source = ObjectSource::inferred};
    found.add(object_at("red", 0, 0.5F, kRed.x, kRed.y, kRed.width, kRed.height));
    found.coverage.push_back({.kind = CoverageEntry::Kind::inferred, .region = box_around(kWhole)});
    attach_detections(input.get(), std::move(found), kWhole.size());
  }

  BufferPtr input = frame_on_gpu(kWhole.size());
};

TEST_F(SimulatedConverter, ThatScalesLosesTheObjectsAndLeavesTheFrameUnseen) {
  detect();
  const FrameAnalysis analysis = converted({512, 384});
  EXPECT_THAT(analysis.objects, IsEmpty());
  EXPECT_THAT(unseen_areas(analysis, ClassChoice()).pictures, ElementsAre(Rect{0, 0, 512, 384}));
}

TEST_F(SimulatedConverter, ThatKeepsTheSizeKeepsTheObjectsButLeavesTheFrameUnseen) {
  detect();
  const FrameAnalysis analysis = converted(kWhole.size());
  EXPECT_THAT(analysis.objects, ElementsAre(is_object("red", kRed, 0)));
  EXPECT_THAT(unseen_areas(analysis, ClassChoice()).pictures, ElementsAre(kWhole));
}

TEST_F(SimulatedConverter, ThatUploadsKeepsTheObjects) {
  input = draw_frame(kNv12, {});
  detect();
  EXPECT_THAT(converted(kWhole.size()).objects, ElementsAre(is_object("red", kRed, 0)));
  EXPECT_THAT(converted({512, 384}).objects, IsEmpty());
}

TEST_F(SimulatedConverter, IsTrustedOnlyIfItIsAnUpload) {
  if (ObjectPtr<GstElementFactory>(gst_element_factory_find("cudaupload"))) GTEST_SKIP() << "The real one has its name";
  register_filter("upload", "GstCudaUpload");
  register_filter("other", "SimulatedCudaFilter");
  const auto is_located = [&](const char* filters, bool passes_untouched = false) {
    input = draw_frame(kNv12, {});
    detect();
    Pipeline pipeline(concat(kSource, filters, kSink));
    if (passes_untouched) gst_base_transform_set_passthrough(GST_BASE_TRANSFORM(pipeline.element("first")), TRUE);
    watch_filters(GST_BASE_SINK_PAD(pipeline.element("out")));
    pipeline.play();
    pipeline.push(std::move(input), kNv12);
    const FrameAnalysis analysis = read_analysis(pipeline.pull().buffer(), kWhole.size());
    EXPECT_THAT(analysis.objects, ElementsAre(is_object("red", kRed, 0))) << filters;
    return unseen_areas(analysis, ClassChoice()).pictures.empty();
  };
  EXPECT_TRUE(is_located("upload"));
  EXPECT_FALSE(is_located("other"));
  EXPECT_FALSE(is_located("upload ! other"));
  EXPECT_FALSE(is_located("other ! upload"));
  EXPECT_FALSE(is_located("upload name=first ! other", true));
}

TEST_F(SimulatedConverter, LeavesTheFrameUnseenAfterAnotherVendorsDetectorToo) {
  update_analysis(input.get(), kWhole.size(), [](FrameAnalysis&) {});
  input = with_region(std::move(input), "face", kRed);
  const FrameAnalysis analysis = converted(kWhole.size());
  EXPECT_THAT(analysis.objects, ElementsAre(is_object("face", kRed, 0)));
  EXPECT_THAT(unseen_areas(analysis, ClassChoice()).pictures, ElementsAre(kWhole));
}

}  // namespace
}  // namespace gsttorch::test::cuda_filters
