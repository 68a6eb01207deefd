#include "gst/meta/mask_entries.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "engine/core/object_geometry.hpp"
#include "engine/core/run_length.hpp"
#include "gst/base/owned.hpp"
#include "gst/meta/newer_analytics.hpp"

namespace gsttorch {
namespace mask_entries {
namespace {

constexpr const char* kMemoryType = "GstTorchMask";
// A YOLO's grid has one cell for four pixels of its input, and more pixels would show nothing new.
constexpr float kPixelsPerCell = 4;
constexpr float kFewestPixels = 64;
// segmentationoverlay has this many colours by default, and it leaves the next value blank.
constexpr int kColours = 10;

// Few pipelines read the standard masks, so their pixels wait for a reader.
struct LazyPixels : GstMemory {
  Mask mask;  // This and the box are in the coordinates of the pixels.
  Box box;
  Size extent;
  std::uint8_t inside = 1;
  std::once_flag drawn;
  std::vector<std::uint8_t> pixels;

  void draw() {
    pixels.resize(static_cast<std::size_t>(extent.width) * extent.height);
    for (const Rect& strip : strips_of(run_lengths_of(mask, box, extent))) {
      for (int y = strip.y; y < strip.bottom(); ++y)
        pixels[static_cast<std::size_t>(y) * extent.width + strip.x] = inside;
    }
  }
};

gpointer map_pixels(GstMemory* memory, gsize /*size*/, GstMapFlags /*flags*/) noexcept {
  auto* lazy = static_cast<LazyPixels*>(memory);
  try {
    std::call_once(lazy->drawn, &LazyPixels::draw, lazy);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  return lazy->pixels.data();
}

GstAllocator* make_allocator() {
  const GClassInitFunc init_class = [](gpointer type, gpointer /*data*/) {
    GST_ALLOCATOR_CLASS(type)->free = [](GstAllocator* /*allocator*/, GstMemory* memory) {
      std::default_delete<LazyPixels>()(static_cast<LazyPixels*>(memory));
    };
  };
  constexpr const char* kName = "GstTorchMaskAllocator";
  GType type = g_type_from_name(kName);  // The tests link a second copy of this code.
  if (type == 0) {
    type = g_type_register_static_simple(GST_TYPE_ALLOCATOR, kName, sizeof(GstAllocatorClass), init_class,
                                         sizeof(GstAllocator), nullptr, GTypeFlags());
  }
  auto* allocator = static_cast<GstAllocator*>(gst_object_ref_sink(g_object_new(type, nullptr)));
  allocator->mem_type = kMemoryType;
  allocator->mem_map = map_pixels;
  allocator->mem_unmap = [](GstMemory* /*memory*/) {};
  GST_OBJECT_FLAG_SET(allocator, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC);
  GST_OBJECT_FLAG_SET(allocator, GST_OBJECT_FLAG_MAY_BE_LEAKED);
  return allocator;
}

// A buffer for packed GRAY8 pixels, with no memory yet.
BufferPtr grey_buffer(Size size) {
  BufferPtr buffer(gst_buffer_new());
  std::array<gsize, GST_VIDEO_MAX_PLANES> offsets{};
  std::array<gint, GST_VIDEO_MAX_PLANES> strides{size.width};
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, size.width,
                                 size.height, 1, offsets.data(), strides.data());
  return buffer;
}

unsigned add_pixels(GstAnalyticsRelationMeta* relations, BufferPtr pixels, const Rect& place, guint inside) {
  std::array<guint, 2> regions{0, inside};
  GstAnalyticsMtd entry{};
  newer_analytics().add_mask(relations, pixels.release(), NewerAnalytics::kInstanceSegmentation, regions.size(),
                             regions.data(), place.x, place.y, place.width, place.height, &entry);
  return entry.id;
}

int pixels_along(int length, int cells, float area_length) {
  const auto whole = static_cast<float>(length);
  const float useful = std::ceil(whole / area_length * static_cast<float>(cells) * kPixelsPerCell);
  return static_cast<int>(clamped(useful, std::min(kFewestPixels, whole), whole));
}

// The region ids of these pixels, row by row. Empty if the buffer is too short for its video meta.
std::vector<std::uint16_t> region_ids_in(GstBuffer* buffer, const GstVideoMeta& video, const Rect& pixels) {
  const std::size_t bytes = video.format == GST_VIDEO_FORMAT_GRAY8 ? 1 : 2;
  if (video.stride[0] < 0) return {};
  const auto start_of = [&](int y) {
    return video.offset[0] + static_cast<std::size_t>(y) * video.stride[0] + pixels.x * bytes;
  };
  const std::size_t row_bytes = pixels.width * bytes;
  if (start_of(pixels.bottom() - 1) + row_bytes > gst_buffer_get_size(buffer)) return {};
  std::vector<std::uint8_t> row(row_bytes);
  std::vector<std::uint16_t> ids;
  ids.reserve(static_cast<std::size_t>(pixels.width) * pixels.height);
  for (int y = pixels.y; y < pixels.bottom(); ++y) {
    if (gst_buffer_extract(buffer, start_of(y), row.data(), row_bytes) != row_bytes) return {};
    // Ids are only compared, so the order of their bytes does not matter.
    for (std::size_t at = 0; at < row_bytes; at += bytes) ids.push_back(row[at] + (bytes == 2 ? row[at + 1] * 256 : 0));
  }
  return ids;
}

// Zero is the background. The result is zero too if there is nothing else.
std::uint16_t commonest_region(const std::vector<std::uint16_t>& ids) {
  std::map<std::uint16_t, std::ptrdiff_t> counts{{0, 0}};
  for (auto run = ids.begin(); run != ids.end();) {
    const auto end = std::find_if(run, ids.end(), [&](std::uint16_t id) { return id != *run; });
    if (*run != 0) counts[*run] += end - run;
    run = end;
  }
  return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
}

}  // namespace
}  // namespace mask_entries

unsigned add_mask_entry(GstAnalyticsRelationMeta* relations, const Mask& mask, const Box& box, const Rect& place,
                        int number) {
  static GstAllocator* const allocator = mask_entries::make_allocator();
  const Size size{mask_entries::pixels_along(place.width, mask.grid->size.width, mask.area.width()),
                  mask_entries::pixels_along(place.height, mask.grid->size.height, mask.area.height())};
  const Homography to_pixels = Homography::between(box_around(place), whole_box(size));
  const auto inside = static_cast<std::uint8_t>(1 + number % mask_entries::kColours);
  auto memory = std::make_unique<mask_entries::LazyPixels>();
  memory->mask = moved(mask, to_pixels);
  memory->box = to_pixels(box);
  memory->extent = size;
  memory->inside = inside;
  const gsize bytes = static_cast<gsize>(size.width) * size.height;
  gst_memory_init(memory.get(), GST_MEMORY_FLAG_NO_SHARE, allocator, nullptr, bytes, 0, 0, bytes);
  BufferPtr pixels = mask_entries::grey_buffer(size);
  gst_buffer_append_memory(pixels.get(), memory.release());
  return mask_entries::add_pixels(relations, std::move(pixels), place, inside);
}

MaskEntry read_mask_entry(const GstAnalyticsMtd& entry) {
  Rect place;
  guint width = 0;
  guint height = 0;
  GstBuffer* const pixels = newer_analytics().get_mask(&entry, &place.x, &place.y, &width, &height);
  const BufferPtr extra_reference(pixels);
  place.width = static_cast<int>(width);
  place.height = static_cast<int>(height);
  const bool is_ours = pixels != nullptr && gst_buffer_n_memory(pixels) == 1 &&
                       gst_memory_is_type(gst_buffer_peek_memory(pixels, 0), mask_entries::kMemoryType) != FALSE;
  return {pixels, place, is_ours};
}

std::optional<Mask> mask_from(const MaskEntry& entry, const Box& box) {
  const GstVideoMeta* video = entry.pixels != nullptr ? gst_buffer_get_video_meta(entry.pixels) : nullptr;
  if (video == nullptr || entry.place.width <= 0 || entry.place.height <= 0) return std::nullopt;
  const Box all = whole_box({static_cast<int>(video->width), static_cast<int>(video->height)});
  const Box place = Box::from_xywh(static_cast<float>(entry.place.x), static_cast<float>(entry.place.y),
                                   static_cast<float>(entry.place.width), static_cast<float>(entry.place.height));
  const Box wanted = Homography::between(place, all)(box);
  if (overlap_of(wanted, all).area() <= 0) return std::nullopt;
  const Rect pixels = pixels_in(overlap_of(wanted.grown(1, 1), all));
  const std::vector<std::uint16_t> ids = mask_entries::region_ids_in(entry.pixels, *video, pixels);
  if (ids.empty()) return std::nullopt;
  const std::uint16_t region = mask_entries::commonest_region(ids);

  // A margin of empty cells ends the mask where the entry ends.
  MaskGrid grid{{pixels.width + 2, pixels.height + 2}};
  grid.values.assign(static_cast<std::size_t>(grid.size.width) * grid.size.height, -INT8_MAX);
  for (std::size_t i = 0; i < ids.size() && region != 0; ++i) {
    if (ids[i] == region) grid.values[(i / pixels.width + 1) * grid.size.width + i % pixels.width + 1] = INT8_MAX;
  }
  return Mask{std::make_shared<const MaskGrid>(std::move(grid)),
              Homography::between(all, place)(box_around(pixels).grown(1, 1))};
}

void release_dropped_mask(const MaskEntry& entry, GQuark type, gpointer data) {
  const BufferPtr probe = mask_entries::grey_buffer({1, 1});
  {
    const BufferPtr from(gst_buffer_new());
    const BufferPtr to(gst_buffer_new());
    GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(from.get());
    mask_entries::add_pixels(relations, BufferPtr(gst_buffer_ref(probe.get())), entry.place, 1);
    auto* meta = reinterpret_cast<GstMeta*>(relations);
    meta->info->transform_func(to.get(), meta, from.get(), type, data);
  }
  if (GST_MINI_OBJECT_REFCOUNT_VALUE(probe.get()) == 1) return;
  gst_buffer_unref(probe.get());
  gst_buffer_unref(entry.pixels);
}

}  // namespace gsttorch
