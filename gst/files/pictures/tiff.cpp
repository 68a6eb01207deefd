#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdarg>
#include <vector>

#include "gst/files/pictures/c_library.hpp"
#include "gst/files/pictures/picture.hpp"

namespace gsttorch::files {
namespace {

class TiffFile {
 public:
  explicit TiffFile(const std::string& path) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    // Enough for the largest picture as one strip of 16-bit RGBA.
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 31);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, &problem_);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    // The file is not mapped, since a mapped file that shrinks would crash the process.
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));
    if (!tiff_) fail();
  }

  // A thumbnail, a level of a pyramid or a mask does not count as a page.
  bool is_at_page() const {
    std::uint32_t kind = 0;
    TIFFGetField(tiff_.get(), TIFFTAG_SUBFILETYPE, &kind);
    return (kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
  }

  bool advance() {
    if (TIFFLastDirectory(tiff_.get()) != 0) return false;
    if (TIFFReadDirectory(tiff_.get()) == 0) fail();
    return true;
  }

  Picture read_page() {
    static_assert(std::endian::native == std::endian::little, "libtiff's pixels are taken for the bytes R, G, B, A");
    std::uint32_t width = 0;
    std::uint32_t height = 0;
    std::uint16_t orientation = ORIENTATION_TOPLEFT;
    TIFFGetField(tiff_.get(), TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff_.get(), TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff_.get(), TIFFTAG_ORIENTATION, &orientation);
    Picture picture(width, height);
    picture.orientation = orientation;

    keep_colours_under_alpha();
    const std::unique_ptr<std::uint32_t, decltype(&std::free)> rgba(
        static_cast<std::uint32_t*>(std::calloc(picture.width * picture.height, 4)), std::free);
    if (!rgba) throw std::bad_alloc();
    // libtiff leaves the rows as they are stored if it is asked for the file's own orientation.
    if (TIFFReadRGBAImageOriented(tiff_.get(), width, height, rgba.get(), orientation, 1) == 0) fail();
    for (std::size_t y = 0; y < picture.height; ++y) {
      drop_alpha(reinterpret_cast<const std::uint8_t*>(rgba.get() + y * width), picture.row(y), width);
    }
    return picture;
  }

 private:
  using Problem = std::array<char, 256>;

  static int note_error(TIFF* /*tiff*/, void* problem, const char* /*module*/, const char* format, va_list values) {
    std::vsnprintf(static_cast<Problem*>(problem)->data(), sizeof(Problem), format, values);
    return 1;
  }

  [[noreturn]] void fail() const { throw undecodable("TIFF", problem_.data()); }

  // libtiff multiplies the colours by alpha, unless it believes that this has been done.
  void keep_colours_under_alpha() {
    std::uint16_t count = 0;
    const std::uint16_t* stored = nullptr;
    if (TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &stored) == 0) return;
    std::vector<std::uint16_t> kinds(stored, stored + count);
    std::ranges::replace(kinds, EXTRASAMPLE_UNASSALPHA, std::uint16_t{EXTRASAMPLE_ASSOCALPHA});
    TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, count, kinds.data());
  }

  Problem problem_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

void read_tiff(const std::string& path, const PictureCallback& take) {
  TiffFile file(path);
  bool has_page = false;
  do {
    if (!file.is_at_page()) continue;
    has_page = true;
    if (!take(file.read_page())) return;
  } while (file.advance());
  if (!has_page) {
    throw Error(Error::Kind::bad_file,
                "Only its preview can be read, as with a camera's raw file. Convert it to JPEG.");
  }
}

}  // namespace gsttorch::files
