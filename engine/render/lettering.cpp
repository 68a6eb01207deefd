#include "engine/render/lettering.hpp"

#include <pango/pangocairo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace gsttorch {
namespace {

template <class T, auto Release>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Release), Release>>;

constexpr std::size_t kCacheBytes = std::size_t{16} << 20;
constexpr std::size_t kEntryBytes = 256;  // About what an entry takes besides its text and its pixels.
constexpr int kWidestInLetters = 40;
// The first family that is installed. Its digits all have one width, so a label does not twitch as they change.
constexpr const char* kFont = "Ubuntu, Noto Sans, Sans Medium";

constexpr int even(int value) {
  return (value + 1) & ~1;
}

class Typesetter {
 public:
  std::shared_ptr<const TextBitmap> mask(const std::string& text, int letter_pixels) {
    const std::scoped_lock lock(mutex_);
    if (cached_bytes_ > kCacheBytes) {
      cache_.clear();
      cached_bytes_ = 0;
    }
    std::shared_ptr<const TextBitmap>& entry = cache_[{letter_pixels, text}];
    if (!entry) {
      entry = std::make_shared<const TextBitmap>(render(text, letter_pixels));
      cached_bytes_ += kEntryBytes + entry->coverage.capacity() + text.size();
    }
    return entry;
  }

 private:
  Owned<PangoLayout, g_object_unref> lay_out(const std::string& text, int letter_pixels) const {
    Owned<PangoLayout, g_object_unref> layout(pango_layout_new(context_.get()));
    const Owned<PangoFontDescription, pango_font_description_free> font(pango_font_description_from_string(kFont));
    pango_font_description_set_absolute_size(font.get(), letter_pixels * PANGO_SCALE);
    pango_layout_set_font_description(layout.get(), font.get());
    pango_layout_set_single_paragraph_mode(layout.get(), TRUE);
    pango_layout_set_width(layout.get(), kWidestInLetters * letter_pixels * PANGO_SCALE);
    pango_layout_set_ellipsize(layout.get(), PANGO_ELLIPSIZE_END);
    const Owned<char, g_free> valid(g_utf8_make_valid(text.c_str(), -1));
    pango_layout_set_text(layout.get(), valid.get(), -1);
    return layout;
  }

  TextBitmap render(const std::string& text, int letter_pixels) const {
    const auto layout = lay_out(text, letter_pixels);
    PangoRectangle extent{};
    pango_layout_get_pixel_extents(layout.get(), nullptr, &extent);
    const int margin = std::max(1, (letter_pixels + 1) / 6);
    const Size size{even(extent.width + 2 * margin), even(letter_pixels * 4 / 3)};

    const Owned<cairo_surface_t, cairo_surface_destroy> surface(
        cairo_image_surface_create(CAIRO_FORMAT_A8, size.width, size.height));
    const Owned<cairo_t, cairo_destroy> pen(cairo_create(surface.get()));
    // A fixed baseline keeps pieces of one label in line, whichever fonts they fall back to.
    cairo_move_to(pen.get(), margin - extent.x, letter_pixels - PANGO_PIXELS(pango_layout_get_baseline(layout.get())));
    pango_cairo_show_layout(pen.get(), layout.get());
    cairo_surface_flush(surface.get());
    const std::uint8_t* pixels = cairo_image_surface_get_data(surface.get());
    if (pixels == nullptr) throw std::bad_alloc();

    TextBitmap mask{size, {}, pango_layout_get_unknown_glyphs_count(layout.get()) > 0};
    const std::ptrdiff_t stride = cairo_image_surface_get_stride(surface.get());
    for (int y = 0; y < size.height; ++y) {
      mask.coverage.insert(mask.coverage.end(), pixels + y * stride, pixels + y * stride + size.width);
    }
    return mask;
  }

  std::mutex mutex_;
  // A font map of our own, since Pango's default one belongs to a single thread.
  Owned<PangoFontMap, g_object_unref> fonts_{pango_cairo_font_map_new()};
  Owned<PangoContext, g_object_unref> context_{pango_font_map_create_context(fonts_.get())};
  std::map<std::pair<int, std::string>, std::shared_ptr<const TextBitmap>> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const TextBitmap> render_text(const std::string& text, int letter_pixels) {
  static auto* const typesetter = new Typesetter;  // Never destroyed: streams may still draw while the process exits.
  // Far less fits in a label, and Pango's widths overflow on a very long text.
  constexpr std::size_t kMaxBytes = 1024;
  return typesetter->mask(text.substr(0, kMaxBytes), letter_pixels);
}

}  // namespace gsttorch
