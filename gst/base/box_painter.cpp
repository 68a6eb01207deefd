#include "gst/base/box_painter.hpp"

#include <utility>

#include "engine/analytics/zones/zone_result.hpp"
#include "gst/base/mapped_frame.hpp"
#include "gst/base/messages.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {

BufferPtr BoxPainter::paint(BufferPtr buffer, const VideoFormat& format, const ClassChoice& classes) {
  if (is_gap(buffer.get())) return buffer;
  const Size size = format.size_of(buffer.get());
  FrameAnalysis analysis = read_analysis(buffer.get(), size);
  std::vector<Detection>& objects = analysis.objects;
  std::erase_if(objects, [&](const Detection& object) { return !classes.includes(object); });
  const ZoneReport counted = zone_report(analysis).value_or(ZoneReport());
  const View view = format.view_of(buffer.get());
  const OverlayScene scene{size, view, objects, analysis.attributes, counted.zones, analysis.coverage};
  const Drawing drawing =
      composer_.compose(scene, format.pixels, style_, interval_.since_last(buffer.get(), format.info).count());
  if (drawing.missing_glyphs && !std::exchange(warned_of_fonts_, true)) {
    post_warning(owner_, "No installed font has all the letters of a label. Install one, such as DejaVu or Noto Sans.");
  }
  if (drawing.is_empty() || (cuda_ && cuda_->paint(buffer, format, drawing))) return buffer;

  buffer = writable(std::move(buffer));
  // Mapping shared memory for writing copies it.
  paint_on_cpu(MappedFrame<Space::host>(buffer.get(), format, Access::modify).frame(), drawing);
  return buffer;
}

}  // namespace gsttorch
