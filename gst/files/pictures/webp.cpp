#include <webp/decode.h>
#include <webp/demux.h>

#include <utility>

#include "engine/core/file_start.hpp"
#include "gst/files/pictures/c_library.hpp"
#include "gst/files/pictures/exif.hpp"
#include "gst/files/pictures/picture.hpp"

namespace gsttorch::files {
namespace {

int webp_orientation(const WebPDemuxer* chunks) {
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif) == 0) return 1;
  const int orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return orientation;
}

void read_webp_animation(const WebPData& data, const Picture& like, const PictureCallback& take) {
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  if (!decoder) throw undecodable("WebP", "its animation does not open");
  for (int start = 0; WebPAnimDecoderHasMoreFrames(decoder.get()) != 0;) {
    std::uint8_t* canvas = nullptr;
    int end = 0;
    if (WebPAnimDecoderGetNext(decoder.get(), &canvas, &end) == 0) throw undecodable("WebP", "a frame does not decode");
    Picture frame(like.width, like.height);
    for (std::size_t y = 0; y < frame.height; ++y) drop_alpha(canvas + 4 * y * frame.width, frame.row(y), frame.width);
    frame.orientation = like.orientation;
    if (end > start) frame.duration = std::chrono::milliseconds(end - std::exchange(start, end));
    if (!take(std::move(frame))) return;
  }
}

}  // namespace

void read_webp(const std::string& path, const PictureCallback& take) {
  constexpr std::size_t kMaxRiffFile = std::size_t{1} << 32;
  std::error_code error;
  const std::string content = read_start(path, kMaxRiffFile, error);
  if (error) throw std::system_error(error);
  const WebPData data{reinterpret_cast<const std::uint8_t*>(content.data()), content.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) throw undecodable("WebP", "its chunks are not whole");

  Picture picture(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                  WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT));
  picture.orientation = webp_orientation(chunks.get());
  if ((WebPDemuxGetI(chunks.get(), WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG) != 0) {
    read_webp_animation(data, picture, take);
    return;
  }
  const auto stride = static_cast<int>(picture.stride());
  if (WebPDecodeRGBInto(data.bytes, data.size, picture.row(0), picture.bytes(), stride) == nullptr) {
    throw undecodable("WebP", "its pixels do not decode");
  }
  take(std::move(picture));
}

}  // namespace gsttorch::files
