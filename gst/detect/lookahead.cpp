#include "gst/detect/lookahead.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/labels/class_choice.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kMaxHeldEvents = 64;  // After one frame.
// A file's frames may be slow to come because the machine is busy, which should not change the result.
constexpr std::chrono::seconds kFileHoldTimeout(3);
constexpr std::chrono::milliseconds kBlockedFileHoldTimeout(50);

Clock::duration as_duration(double seconds) {
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

std::vector<Detection> all_found(const FrameAnalysis& analysis) {
  std::vector<Detection> objects = analysis.objects;
  objects.insert(objects.end(), analysis.unreported.begin(), analysis.unreported.end());
  return objects;
}

bool can_anchor(const FrameAnalysis& analysis) {
  return !analysis.is_truncated() && analysis.objects.size() + analysis.unreported.size() <= Bridge::kMaxObjects;
}

// A camera's driver or a hardware decoder may have only a few buffers, and would stop while we held them.
BufferPtr safe_to_hold(BufferPtr buffer) {
  if (buffer->pool != nullptr) {
    GstStructure* config = gst_buffer_pool_get_config(buffer->pool);
    guint most = 1;
    gst_buffer_pool_config_get_params(config, nullptr, nullptr, nullptr, &most);
    gst_structure_free(config);
    if (most == 0) return buffer;
  }
  BufferPtr copy(gst_buffer_copy_deep(buffer.get()));
  return copy ? std::move(copy) : std::move(buffer);
}

void mark_skipped(GstBuffer* buffer, Size size, std::shared_ptr<const Vocabulary> vocabulary) {
  const CoverageEntry skipped{.kind = CoverageEntry::Kind::skipped, .vocabulary = std::move(vocabulary)};
  attach_detections(buffer, {.coverage = {skipped}}, size);
}

}  // namespace

// A file that keeps stalling would take hours with the full timeout in each gap, so that timeout backs off
// exponentially.
Clock::duration Lookahead::timeout(const Rules& rules) const {
  if (rules.live) return rules.bound;
  return std::has_single_bit(stalls_ + 1) ? kFileHoldTimeout : kBlockedFileHoldTimeout;
}

bool Lookahead::can_bridge(const Anchor& next, const Rules& rules) const {
  if (!anchor_.analysis || !can_anchor(*next.analysis) || anchor_.size != next.size) return false;
  const CoverageEntry& before = anchor_.analysis->coverage.front();
  const CoverageEntry& after = next.analysis->coverage.front();
  return as_duration(next.seconds - anchor_.seconds) <= rules.bound && before.region.iou(after.region) == 1 &&
         *before.vocabulary == *after.vocabulary;
}

OutputItems Lookahead::inferred(BufferPtr buffer, const VideoFormat& format,
                                std::shared_ptr<const FrameAnalysis> analysis, const Rules& rules) {
  const StreamClock::Tick tick = clock_.tick(buffer.get(), format.info);
  now_ = tick.seconds;
  Anchor next{std::move(analysis), format.size_of(buffer.get()), now_};
  std::optional<Bridge> bridge;
  if (!held_.empty() && !tick.restarted && can_bridge(next, rules)) {
    bridge.emplace(all_found(*anchor_.analysis), all_found(*next.analysis), static_cast<float>(now_ - anchor_.seconds),
                   next.analysis->coverage.front().region, bridge_ ? &*bridge_ : nullptr);
  }
  if (bridge) stalls_ = 0;
  delay_ = {};
  OutputItems ready = release(bridge ? &*bridge : nullptr, next.analysis->coverage.front().skipped_areas);
  bridge_ = std::move(bridge);
  anchor_ = can_anchor(*next.analysis) ? std::move(next) : Anchor();
  ready.emplace_back(std::move(buffer));
  return ready;
}

OutputItems Lookahead::skipped(BufferPtr buffer, const VideoFormat& format, const Rules& rules) {
  const StreamClock::Tick tick = clock_.tick(buffer.get(), format.info);
  now_ = tick.seconds;
  const Size size = format.size_of(buffer.get());
  held_bytes_ += std::max(gst_buffer_get_size(buffer.get()), format.info.size);
  if (anchor_.analysis && !tick.restarted && size == anchor_.size && held_bytes_ <= FrameProcessor::kMaxHeldBytes &&
      as_duration(now_ - anchor_.seconds) < rules.bound) {
    live_ = rules.live;
    if (!live_ || held_.empty()) deadline_ = Clock::now() + timeout(rules);
    held_.push_back({safe_to_hold(std::move(buffer)), size, now_, rules.vocabulary});
    return {};
  }
  OutputItems ready = flush();
  mark_skipped(buffer.get(), size, rules.vocabulary);
  ready.emplace_back(std::move(buffer));
  return ready;
}

OutputItems Lookahead::event(EventPtr event) {
  clock_.follow(event.get());
  const GstEventType type = GST_EVENT_TYPE(event.get());
  const bool scene_goes_on = type == GST_EVENT_TAG || type == GST_EVENT_CUSTOM_DOWNSTREAM ||
                             type == GST_EVENT_CUSTOM_DOWNSTREAM_STICKY || type == GST_EVENT_CUSTOM_BOTH;
  if (scene_goes_on && !held_.empty() && held_.back().events.size() < kMaxHeldEvents) {
    held_.back().events.push_back(std::move(event));
    return {};
  }
  OutputItems ready = scene_goes_on && held_.empty() ? OutputItems() : flush();
  ready.emplace_back(std::move(event));
  return ready;
}

OutputItems Lookahead::flush() {
  OutputItems ready = release(nullptr);
  anchor_ = {};
  bridge_.reset();
  return ready;
}

OutputItems Lookahead::idle() {
  if (!live_ && !held_.empty() && Clock::now() >= deadline_) ++stalls_;
  return flush();
}

// A tile that was skipped at either end of a bridge counts as skipped all along it.
OutputItems Lookahead::release(const Bridge* bridge, std::span<const Box> skipped_areas) {
  if (!held_.empty()) delay_ = as_duration(now_ - held_.front().seconds);
  held_bytes_ = 0;
  OutputItems ready;
  for (Held& frame : std::exchange(held_, {})) {
    if (bridge != nullptr) {
      CoverageEntry bridged = anchor_.analysis->coverage.front();
      bridged.kind = CoverageEntry::Kind::bridged;
      bridged.skipped_areas.insert(bridged.skipped_areas.end(), skipped_areas.begin(), skipped_areas.end());
      bridged.possible_areas = bridge->at(static_cast<float>(frame.seconds - anchor_.seconds));
      attach_detections(frame.buffer.get(), {.coverage = {std::move(bridged)}}, frame.size);
    } else {
      mark_skipped(frame.buffer.get(), frame.size, frame.vocabulary);
    }
    ready.emplace_back(std::move(frame.buffer));
    for (EventPtr& event : frame.events) ready.emplace_back(std::move(event));
  }
  return ready;
}

}  // namespace gsttorch
