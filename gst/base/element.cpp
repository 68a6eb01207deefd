#include "gst/base/element.hpp"

#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/base/qos_shield.hpp"
#include "gst/base/stream_label.hpp"
#include "gst/meta/filter_watch.hpp"
#include "gst/meta/pooled_relations.hpp"

namespace gsttorch {
namespace {

// What every filter does about the elements around it.
struct Surroundings {
  StreamLabel label;
  QosShield shield;
};

struct Instance {
  GstElement parent;
  Element* element;
  Surroundings* surroundings;
};

struct Class {
  GstElementClass parent;
  const ElementKind* kind;
};

Element& element_of(void* object) {
  return *static_cast<Instance*>(object)->element;
}

Surroundings& surroundings_of(void* object) {
  return *static_cast<Instance*>(object)->surroundings;
}

GstElementClass* base_class() {
  return GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT));
}

GstStateChangeReturn change_state(GstElement* self, GstStateChange change) {
  Element& element = element_of(self);
  Surroundings& around = surroundings_of(self);
  const bool ready = guarded(self, [&] {
    if (change == GST_STATE_CHANGE_NULL_TO_READY || change == GST_STATE_CHANGE_READY_TO_PAUSED) {
      around.label.forget_origin();
      around.label.look_around();
    }
    if (change == GST_STATE_CHANGE_NULL_TO_READY) element.open();
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED) watch_filters(element.sink_pad());
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED) element.start();
  });
  const GstStateChangeReturn result = ready ? base_class()->change_state(self, change) : GST_STATE_CHANGE_FAILURE;
  const bool failed_start = change == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE;
  if (failed_start || change == GST_STATE_CHANGE_PAUSED_TO_READY) {
    guarded(self, [&] {
      around.shield.lift();
      element.stop();
    });
  }
  return result;
}

void init_class(gpointer made, gpointer data) noexcept {
  const auto* kind = static_cast<const ElementKind*>(data);
  static_cast<Class*>(made)->kind = kind;

  GObjectClass* object_class = G_OBJECT_CLASS(made);
  object_class->set_property = [](GObject* object, guint id, const GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(object), [&] { element_of(object).set_property(id - 1, value); });
  };
  object_class->get_property = [](GObject* object, guint id, GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(object), [&] { element_of(object).get_property(id - 1, value); });
  };
  object_class->notify = [](GObject* object, GParamSpec* spec) {
    guarded(GST_ELEMENT(object), [&] { element_of(object).property_changed(spec->name); });
  };
  object_class->finalize = [](GObject* object) {
    delete &element_of(object);
    delete &surroundings_of(object);
    G_OBJECT_CLASS(base_class())->finalize(object);
  };
  guint id = 0;
  for (GParamSpec* spec : kind->properties()) g_object_class_install_property(object_class, ++id, spec);

  GstElementClass* element_class = GST_ELEMENT_CLASS(made);
  element_class->change_state = change_state;
  gst_element_class_set_static_metadata(element_class, kind->title, kind->classification, kind->description,
                                        "The gst-torch contributors");
  const CapsPtr caps = supported_caps();
  GST_MINI_OBJECT_FLAG_SET(caps.get(), GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps.get()));
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps.get()));
}

// Constructors only allocate a little, and GLib itself aborts when that fails.
void init_instance(GTypeInstance* instance, gpointer made_class) noexcept {
  auto* self = reinterpret_cast<Instance*>(instance);
  self->element = static_cast<Class*>(made_class)->kind->make(&self->parent).release();
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
  self->surroundings = new Surroundings{{&self->parent, self->element->sink_pad(), self->element->source_pad()}, {}};
}

}  // namespace

struct PadCallbacks {
  static GstFlowReturn chain(GstPad* /*pad*/, GstObject* parent, GstBuffer* buffer) {
    BufferPtr owned(buffer);
    Element& element = element_of(parent);
    if (!element.format_) return GST_FLOW_NOT_NEGOTIATED;
    keep_relations_out_of_pool(buffer);  // Another vendor's detector may have left that undone.
    return guarded(element.self_, GST_FLOW_ERROR, [&] { return element.chain(std::move(owned), element.format_); });
  }

  // Caps come again whenever something upstream is linked anew.
  static void follow_surroundings(const Element& element, GstEvent* event) {
    Surroundings& around = surroundings_of(element.self_);
    around.label.set_origin(element.origin_);
    if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START && GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return;
    around.label.look_around();
    around.shield.cover(element.sink_pad_);
  }

  static gboolean event(GstPad* pad, GstObject* parent, GstEvent* event) {
    EventPtr owned(event);
    Element& element = element_of(parent);
    return guarded(element.self_, FALSE, [&] {
      if (pad == element.sink_pad_ && GST_EVENT_IS_STICKY(event)) {
        element.follow_format(event);
        element.follow_stream(event);
        follow_surroundings(element, event);
      }
      // QoS ends here, or a late sink would have frames dropped before we see them.
      return GST_EVENT_TYPE(event) == GST_EVENT_QOS || element.event(pad, std::move(owned)) ? TRUE : FALSE;
    });
  }

  static gboolean query(GstPad* pad, GstObject* parent, GstQuery* query) {
    return guarded(GST_ELEMENT(parent), FALSE, [&] {
      return surroundings_of(parent).label.answer(query) || element_of(parent).query(pad, query) ? TRUE : FALSE;
    });
  }

  static gboolean activate_source(GstPad* /*pad*/, GstObject* parent, GstPadMode mode, gboolean active) {
    if (mode != GST_PAD_MODE_PUSH) return FALSE;
    if (parent == nullptr) return TRUE;
    return guarded(GST_ELEMENT(parent), [&] { element_of(parent).set_source_active(active != FALSE); }) ? TRUE : FALSE;
  }

  static GstPad* add_pad(GstElement* self, const char* name) {
    GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(self, name), name);
    gst_pad_set_event_function(pad, event);
    gst_pad_set_query_function(pad, query);
    if (GST_PAD_IS_SINK(pad)) {
      gst_pad_set_chain_function(pad, chain);
    } else {
      gst_pad_set_activatemode_function(pad, activate_source);
    }
    GST_PAD_SET_PROXY_CAPS(pad);
    GST_PAD_SET_PROXY_ALLOCATION(pad);
    gst_element_add_pad(self, pad);
    return pad;
  }
};

Element::Element(GstElement* self)
    : self_(self), sink_pad_(PadCallbacks::add_pad(self, "sink")), source_pad_(PadCallbacks::add_pad(self, "src")) {}

void Element::follow_format(GstEvent* event) {
  std::optional<VideoFormat> changed;
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    changed.emplace(caps);
    watch_filters(sink_pad_);
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_TAG) {
    GstTagList* tags = nullptr;
    gst_event_parse_tag(event, &tags);
    orientation_ = orientation_in(tags).value_or(orientation_);
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    // One that is only sent again is followed by its tags again.
    orientation_ = {};
  } else {
    return;
  }
  if (!changed && format_ && format_->orientation != orientation_) changed = *format_;
  if (!changed) return;
  changed->orientation = orientation_;
  format_ = std::make_shared<const VideoFormat>(*changed);
}

void Element::follow_stream(GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    const gchar* id = nullptr;
    gst_event_parse_stream_start(event, &id);
    const std::string text = id != nullptr ? id : "";
    if (std::exchange(stream_id_, text) != text) origin_ = {};
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
    gst_event_copy_segment(event, &segment_);
  } else if (std::optional<StreamOrigin> origin = parse_origin_event(event, stream_id_)) {
    origin_ = std::move(*origin);
  }
}

std::optional<std::uint64_t> Element::stream_time(GstBuffer* buffer) const {
  if (!GST_BUFFER_PTS_IS_VALID(buffer)) return std::nullopt;
  if (segment_.format != GST_FORMAT_TIME) return GST_BUFFER_PTS(buffer);
  guint64 time = 0;
  // A frame that begins before the video does is shown at its start.
  return gst_segment_to_stream_time_full(&segment_, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer), &time) > 0 ? time : 0;
}

bool Element::event(GstPad* pad, EventPtr event) {
  return gst_pad_event_default(pad, GST_OBJECT(self_), event.release()) != FALSE;
}

bool Element::query(GstPad* pad, GstQuery* query) {
  return gst_pad_query_default(pad, GST_OBJECT(self_), query) != FALSE;
}

bool register_element(GstPlugin* plugin, const ElementKind& kind) {
  GTypeInfo info{};
  info.class_size = sizeof(Class);
  info.class_init = init_class;
  info.class_data = &kind;
  info.instance_size = sizeof(Instance);
  info.instance_init = init_instance;
  const GType type = g_type_register_static(GST_TYPE_ELEMENT, kind.type_name, &info, G_TYPE_FLAG_NONE);
  add_log_category(type, kind.factory_name, kind.title);
  return gst_element_register(plugin, kind.factory_name, GST_RANK_NONE, type) != FALSE;
}

}  // namespace gsttorch
