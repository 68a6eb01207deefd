#include "apps/redact/hiding_pass.hpp"

#include <gst/analytics/analytics.h>

#include <chrono>
#include <cmath>
#include <exception>
#include <utility>
#include <vector>

#include "apps/common/interrupt.hpp"
#include "engine/core/text.hpp"
#include "engine/render/redaction/merging.hpp"

namespace gsttorch::app {
namespace {

constexpr std::chrono::milliseconds kHidingPollInterval(50);

// torchoverlay hides the objects of a relation meta, and the whole of a frame that has none.
void attach_as_objects(GstBuffer* buffer, const std::vector<Box>& areas) {
  constexpr std::size_t kEntryBytes = 96;
  GstAnalyticsRelationMetaInitParams room{areas.size() + 1, (areas.size() + 1) * kEntryBytes};
  GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta_full(buffer, &room);
  for (const Box& area : areas) {
    const auto left = static_cast<int>(area.left);
    const auto top = static_cast<int>(area.top);
    GstAnalyticsODMtd entry{};
    gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_static_string("mask"), left, top,
                                           static_cast<int>(std::ceil(area.right)) - left,
                                           static_cast<int>(std::ceil(area.bottom)) - top, 1, &entry);
  }
}

void copy_metas(GstBuffer* from, GstBuffer* to) {
  // A deep copy leaves out the metas that would keep a decoder's frame alive.
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  const auto flags = static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_META | GST_BUFFER_COPY_DEEP);
  gst_buffer_copy_into(to, from, flags, 0, static_cast<gsize>(-1));
}

}  // namespace

BufferPtr metas_of(GstBuffer* frame) {
  BufferPtr metas(gst_buffer_new());
  copy_metas(frame, metas.get());
  return metas;
}

ElementPtr make_decoded_filter() {
  return make_element("capsfilter", {{"caps", "video/x-raw"}});
}

template <HidingPass::Step step>
void HidingPass::run_before(GstElement* overlay) {
  const auto on_frame = [](GstPad* pad, GstPadProbeInfo* info, gpointer self) {
    try {
      info->data = writable(BufferPtr(GST_PAD_PROBE_INFO_BUFFER(info))).release();
      (static_cast<HidingPass*>(self)->*step)(pad, GST_PAD_PROBE_INFO_BUFFER(info));
      return GST_PAD_PROBE_OK;
    } catch (const std::exception& problem) {
      GST_ELEMENT_ERROR(GST_PAD_PARENT(pad), STREAM, FAILED, ("%s", problem.what()), (nullptr));
      return GST_PAD_PROBE_DROP;
    }
  };
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(overlay, "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, on_frame, this, nullptr);
}

// One overlay hides the planned areas, which are padded already. With outlines, another hides the frame's own objects.
HidingPass::HidingPass(const std::string& path, const RedactOptions& options, const std::string& classes,
                       MediaWriter& writer) {
  GstElement* last = pipeline_.add("torchoverlay", {{"mode", options.mode}, {"mask-padding", "0"}, {"mask-hold", "0"}});
  Pipeline::link({pipeline_.add("torchfilesrc", {{"location", path}}), pipeline_.add(make_decoded_filter()), last});
  run_before<&HidingPass::attach_masks>(last);
  if (const MaskRules& rules = options.rules; rules.outlines) {
    GstElement* outlines = pipeline_.add("torchoverlay", {{"mode", options.mode},
                                                          {"classes", classes},
                                                          {"mask-shape", "outline"},
                                                          {"mask-margin", concat(rules.margin)},
                                                          {"mask-padding", concat(rules.padding)},
                                                          {"mask-hold", "0"}});
    Pipeline::link({std::exchange(last, outlines), outlines});
    run_before<&HidingPass::attach_results>(outlines);
  }
  Pipeline::link({last, pipeline_.add(make_frame_sink([&writer](const VideoFrame& frame) { writer.write(frame); }))});
}

HidingPass::~HidingPass() {
  close();
}

void HidingPass::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void HidingPass::add(PlannedFrame frame) {
  constexpr std::size_t kMaxWaiting = 16;
  if (added_++ == 0) pipeline_.set_state(GST_STATE_PLAYING);
  while (!is_interrupted()) {
    read_bus({});
    if (has_ended_) return;
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, kHidingPollInterval, [&] { return plans_.size() < kMaxWaiting; })) {
      plans_.push_back(std::move(frame));
      changed_.notify_all();
      return;
    }
  }
}

std::optional<Tally> HidingPass::finish(bool is_damaged) {
  close();
  while (added_ > 0 && !has_ended_ && !is_interrupted()) read_bus(kHidingPollInterval);
  if (is_interrupted()) return std::nullopt;
  pipeline_.set_state(GST_STATE_NULL);
  const std::scoped_lock lock(mutex_);
  if (tally_.frames < added_ && (!is_damaged || tally_.frames == 0)) {
    throw Error(Error::Kind::bad_file,
                "It gave fewer frames when it was read again. It may be damaged, or have changed.");
  }
  return tally_;
}

void HidingPass::read_bus(std::chrono::milliseconds timeout) {
  while (const MessagePtr message = pipeline_.next_message(std::exchange(timeout, {}))) {
    if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_EOS) has_ended_ = true;
  }
}

// Around damage, a decoder with several threads loses other frames in each run. The times bring the passes back in
// step, but only equal pixels give a frame its masks.
std::optional<PlannedFrame> HidingPass::take_plan(const FrameMark& mark) {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return is_closed_ || !plans_.empty(); });
    if (plans_.empty()) return std::nullopt;
    const bool is_same = plans_.front().mark.has_pixels_of(mark);
    if (!is_same && plans_.front().mark.time > mark.time) return std::nullopt;
    PlannedFrame plan = std::move(plans_.front());
    plans_.pop_front();
    changed_.notify_all();
    if (is_same) return plan;
  }
}

void HidingPass::attach_masks(GstPad* pad, GstBuffer* buffer) {
  const FrameMark mark = FramePixels(frame_at(pad, buffer)).mark();
  std::optional<PlannedFrame> planned = take_plan(mark);
  const bool was_seen = planned.has_value();
  FrameMasks masks = planned ? std::move(planned->masks) : FrameMasks();
  results_ = planned ? std::move(planned->results) : nullptr;
  const bool hides_all = !was_seen || masks.whole != FrameMasks::Whole::no;
  if (!hides_all) attach_as_objects(buffer, masks.areas);
  // The tally counts an outline, with its margin, as the object's bare box.
  masks.areas.insert(masks.areas.end(), masks.outlined.begin(), masks.outlined.end());

  const std::scoped_lock lock(mutex_);
  ++tally_.frames;
  tally_.masked += hides_all || !masks.areas.empty() ? 1 : 0;
  tally_.unmatched += was_seen ? 0 : 1;
  tally_.crowded += masks.whole == FrameMasks::Whole::truncated ? 1 : 0;
  tally_.skipped += masks.whole == FrameMasks::Whole::skipped ? 1 : 0;
  tally_.shares += hides_all ? 1 : covered_share(masks.areas, whole_box(mark.size));
}

void HidingPass::attach_results(GstPad* /*pad*/, GstBuffer* buffer) {
  if (GstAnalyticsRelationMeta* planned = gst_buffer_get_analytics_relation_meta(buffer)) {
    gst_buffer_remove_meta(buffer, reinterpret_cast<GstMeta*>(planned));
  }
  if (const BufferPtr results = std::move(results_)) {
    copy_metas(results.get(), buffer);
  } else {
    attach_as_objects(buffer, {});
  }
}

}  // namespace gsttorch::app
