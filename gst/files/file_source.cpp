// torchfilesrc: the GObject, and its C callbacks.
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/elements.hpp"
#include "gst/files/player.hpp"

namespace gsttorch::files {
namespace {

class FileSource {
 public:
  FileSource(GstElement* self, GstPad* pad) : self_(self), pad_(pad) {}

  Settings<FileSourceSettings>& settings() { return settings_; }

  GstStateChangeReturn change_state(GstStateChange change, GstElementClass* base) {
    // The files are listed first, so that a wrong location fails the change of state.
    std::shared_ptr<Player> player;
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED)
      player = std::make_shared<Player>(self_, pad_, settings_.snapshot());
    const GstStateChangeReturn result = base->change_state(self_, change);
    if (result == GST_STATE_CHANGE_FAILURE || (!player && change != GST_STATE_CHANGE_PAUSED_TO_READY)) return result;
    if (player) player->start();
    {
      const std::scoped_lock lock(mutex_);
      player_.swap(player);
    }
    if (player) player->stop();
    return result;
  }

  bool end_stream() {
    const std::scoped_lock lock(mutex_);
    if (player_) player_->end_stream();
    return player_ != nullptr;
  }

 private:
  GstElement* self_;
  GstPad* pad_;
  Settings<FileSourceSettings> settings_;
  std::mutex mutex_;                // Comes before the player's own.
  std::shared_ptr<Player> player_;  // In PAUSED and PLAYING.
};

struct FileSourceObject {
  GstElement parent;
  FileSource* source;
};

FileSource& file_source_of(void* object) {
  return *static_cast<FileSourceObject*>(object)->source;
}

GstElementClass* plain_element_class() {
  return GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT));
}

void add_file_source_properties(GObjectClass* type) {
  type->set_property = [](GObject* self, guint id, const GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(self), [&] { file_source_of(self).settings().set(id - 1, value); });
  };
  type->get_property = [](GObject* self, guint id, GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(self), [&] { file_source_of(self).settings().get(id - 1, value); });
  };
  guint id = 0;
  for (GParamSpec* spec : Settings<FileSourceSettings>::specs()) g_object_class_install_property(type, ++id, spec);
}

void init_file_source_class(gpointer made, gpointer /*data*/) noexcept {
  add_file_source_properties(G_OBJECT_CLASS(made));
  G_OBJECT_CLASS(made)->finalize = [](GObject* self) {
    delete &file_source_of(self);
    G_OBJECT_CLASS(plain_element_class())->finalize(self);
  };
  GstElementClass* type = GST_ELEMENT_CLASS(made);
  type->change_state = [](GstElement* self, GstStateChange change) {
    return guarded(self, GST_STATE_CHANGE_FAILURE,
                   [&] { return file_source_of(self).change_state(change, plain_element_class()); });
  };
  type->send_event = [](GstElement* self, GstEvent* event) -> gboolean {
    const EventPtr owned(event);
    const auto end = [&] { return file_source_of(self).end_stream(); };
    return GST_EVENT_TYPE(event) == GST_EVENT_EOS && guarded(self, false, end) ? TRUE : FALSE;
  };
  gst_element_class_set_static_metadata(type, "Picture and video source", "Source/File/Video",
                                        "Decodes a file, a folder or a glob of pictures and videos, one after another",
                                        "The gst-torch contributors");
  static GstStaticPadTemplate frames =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS,
                              GST_STATIC_CAPS("video/x-raw(memory:CUDAMemory); video/x-raw; video/x-raw(ANY)"));
  gst_element_class_add_static_pad_template(type, &frames);
}

void init_file_source(GTypeInstance* instance, gpointer made_class) noexcept {
  auto* self = reinterpret_cast<FileSourceObject*>(instance);
  GstPad* pad =
      gst_pad_new_from_template(gst_element_class_get_pad_template(GST_ELEMENT_CLASS(made_class), "src"), "src");
  // There is no seeking. QoS goes no further, so that a slow sink makes no decoder drop frames.
  gst_pad_set_event_function(pad, [](GstPad* /*pad*/, GstObject* /*parent*/, GstEvent* event) -> gboolean {
    return GST_EVENT_TYPE(EventPtr(event).get()) != GST_EVENT_SEEK ? TRUE : FALSE;
  });
  gst_pad_use_fixed_caps(pad);
  gst_element_add_pad(&self->parent, pad);
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
  self->source = std::make_unique<FileSource>(&self->parent, pad).release();
}

}  // namespace
}  // namespace gsttorch::files

bool gsttorch::register_file_source(GstPlugin* plugin) {
  const GType type = g_type_register_static_simple(GST_TYPE_ELEMENT, "GstTorchFileSrc", sizeof(GstElementClass),
                                                   files::init_file_source_class, sizeof(files::FileSourceObject),
                                                   files::init_file_source, G_TYPE_FLAG_NONE);
  add_log_category(type, "torchfilesrc", "Picture and video source");
  return gst_element_register(plugin, "torchfilesrc", GST_RANK_NONE, type) != FALSE;
}
