// torchfilesrc
#include <memory>

#include "gst/base/source/source_element.hpp"
#include "gst/elements.hpp"
#include "gst/files/player.hpp"

namespace gsttorch::files {
namespace {

class FileSource final : public SourceElement {
 public:
  using SourceElement::SourceElement;

 private:
  PropertyStore& properties() override { return settings_; }

  std::unique_ptr<SourceThread> make_thread(SourcePad& pad) override {
    return std::make_unique<Player>(pad, settings_.snapshot());
  }

  Settings<FileSourceSettings> settings_;
};

}  // namespace
}  // namespace gsttorch::files

constexpr gsttorch::ElementKind gsttorch::kFileSourceElement{
    "torchfilesrc",
    "GstTorchFileSrc",
    "Picture and video source",
    "Source/File/Video",
    "Decodes a file, a folder or a glob of pictures and videos, one after another",
    Settings<files::FileSourceSettings>::specs,
    make_element<files::FileSource>};
