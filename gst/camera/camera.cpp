// torchcamerasrc: the GObject, and its C callbacks.
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/camera/supervisor.hpp"
#include "gst/elements.hpp"

namespace gsttorch::camera {
namespace {

class Camera {
 public:
  Camera(GstElement* self, GstPad* pad) : self_(self), pad_(pad), status_(self), tally_(self) {}

  void set_property(std::size_t index, const GValue* value) { settings_.set(index, value); }

  void get_property(std::size_t index, GValue* value) const {
    if (index == CameraSettings::properties().size()) {
      g_value_set_enum(value, static_cast<int>(status_.state()));
    } else if (index == CameraSettings::properties().size() + 1) {
      g_value_take_boxed(value, tally_.stats());
    } else if (index == CameraSettings::kUriIndex) {
      const std::string shown = redact(settings_.snapshot().uri);
      g_value_set_string(value, shown.empty() ? nullptr : shown.c_str());
    } else {
      settings_.get(index, value);
    }
  }

  GstStateChangeReturn change_state(GstStateChange change, GstElementClass* base) {
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED) {
      tally_.reset();
      set_supervisor(std::make_shared<Supervisor>(self_, pad_, Source(settings_.snapshot()), status_, tally_));
    }
    const std::shared_ptr<Supervisor> running = supervisor();
    const GstStateChangeReturn result = base->change_state(self_, change);
    if (!running || result == GST_STATE_CHANGE_FAILURE) return result;

    const GstState next = GST_STATE_TRANSITION_NEXT(change);
    running->outlet().set_playing(next == GST_STATE_PLAYING);
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED) running->start();
    if (next < GST_STATE_PAUSED) {
      running->stop();
      set_supervisor(nullptr);
    }
    return next == GST_STATE_PAUSED && running->source().is_live() ? GST_STATE_CHANGE_NO_PREROLL : result;
  }

  bool end_stream() const {
    const std::shared_ptr<Supervisor> running = supervisor();
    if (running) running->end_stream();
    return running != nullptr;
  }

  bool answer_latency(GstQuery* query) const {
    const std::shared_ptr<Supervisor> running = supervisor();
    if (!running) return false;
    gst_query_set_latency(query, running->source().is_live() ? TRUE : FALSE, running->outlet().latency().count(),
                          GST_CLOCK_TIME_NONE);
    return true;
  }

 private:
  std::shared_ptr<Supervisor> supervisor() const {
    const std::scoped_lock lock(mutex_);
    return supervisor_;
  }

  void set_supervisor(std::shared_ptr<Supervisor> supervisor) {
    const std::scoped_lock lock(mutex_);
    supervisor_.swap(supervisor);
  }

  GstElement* self_;
  GstPad* pad_;
  Settings<CameraSettings> settings_;
  Status status_;
  Tally tally_;
  mutable std::mutex mutex_;
  std::shared_ptr<Supervisor> supervisor_;  // In PAUSED and PLAYING.
};

struct Instance {
  GstBin parent;
  Camera* camera;
};

Camera& camera_of(void* object) {
  return *static_cast<Instance*>(object)->camera;
}

GstElementClass* base_class() {
  return GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_BIN));
}

gboolean source_query(GstPad* pad, GstObject* parent, GstQuery* query) {
  if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return gst_pad_query_default(pad, parent, query);
  return guarded(GST_ELEMENT(parent), FALSE, [&] { return camera_of(parent).answer_latency(query) ? TRUE : FALSE; });
}

// The pad itself notes a request to renegotiate. There is no seeking.
gboolean source_event(GstPad* /*pad*/, GstObject* /*parent*/, GstEvent* event) {
  const EventPtr owned(event);
  const GstEventType type = GST_EVENT_TYPE(event);
  return type == GST_EVENT_LATENCY || type == GST_EVENT_RECONFIGURE || type == GST_EVENT_QOS ? TRUE : FALSE;
}

gboolean send_event(GstElement* self, GstEvent* event) {
  const EventPtr owned(event);
  if (GST_EVENT_TYPE(event) != GST_EVENT_EOS) return FALSE;
  return guarded(self, FALSE, [&] { return camera_of(self).end_stream() ? TRUE : FALSE; });
}

void init_class(gpointer made, gpointer /*data*/) noexcept {
  GObjectClass* object_class = G_OBJECT_CLASS(made);
  object_class->set_property = [](GObject* object, guint id, const GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(object), [&] { camera_of(object).set_property(id - 1, value); });
  };
  object_class->get_property = [](GObject* object, guint id, GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(object), [&] { camera_of(object).get_property(id - 1, value); });
  };
  object_class->finalize = [](GObject* object) {
    delete &camera_of(object);
    G_OBJECT_CLASS(base_class())->finalize(object);
  };
  guint id = 0;
  for (GParamSpec* spec : Settings<CameraSettings>::specs()) g_object_class_install_property(object_class, ++id, spec);
  g_object_class_install_property(object_class, ++id, Status::spec());
  g_object_class_install_property(object_class, ++id, Tally::spec());

  GstElementClass* element_class = GST_ELEMENT_CLASS(made);
  element_class->send_event = send_event;
  element_class->change_state = [](GstElement* self, GstStateChange change) {
    return guarded(self, GST_STATE_CHANGE_FAILURE, [&] { return camera_of(self).change_state(change, base_class()); });
  };
  gst_element_class_set_static_metadata(element_class, "Camera source", "Source/Network/Video",
                                        "Decodes an RTSP camera's video, and reconnects whenever it is lost",
                                        "The gst-torch contributors");
  const CapsPtr caps(gst_caps_from_string("video/x-raw(memory:CUDAMemory); video/x-raw; video/x-raw(ANY)"));
  GST_MINI_OBJECT_FLAG_SET(caps.get(), GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps.get()));
}

void init_instance(GTypeInstance* instance, gpointer made_class) noexcept {
  GstElement* self = GST_ELEMENT(instance);
  GstPad* pad =
      gst_pad_new_from_template(gst_element_class_get_pad_template(GST_ELEMENT_CLASS(made_class), "src"), "src");
  gst_pad_set_query_function(pad, source_query);
  gst_pad_set_event_function(pad, source_event);
  gst_pad_use_fixed_caps(pad);
  gst_element_add_pad(self, pad);
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
  reinterpret_cast<Instance*>(instance)->camera = std::make_unique<Camera>(self, pad).release();
}

}  // namespace
}  // namespace gsttorch::camera

bool gsttorch::register_camera_source(GstPlugin* plugin) {
  const GType type =
      g_type_register_static_simple(GST_TYPE_BIN, "GstTorchCameraSrc", sizeof(GstBinClass), camera::init_class,
                                    sizeof(camera::Instance), camera::init_instance, G_TYPE_FLAG_NONE);
  add_log_category(type, "torchcamerasrc", "Camera source");
  return gst_element_register(plugin, "torchcamerasrc", GST_RANK_NONE, type) != FALSE;
}
