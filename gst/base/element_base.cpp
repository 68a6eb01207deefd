#include "gst/base/element_base.hpp"

#include <string>
#include <utility>

#include "gst/base/credentials.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

struct ElementInstance {
  GstElement parent;
  ElementBase* element;
  bool is_constructed;
};

struct ElementClass {
  GstElementClass parent;
  const ElementKind* kind;
};

GstElementClass* gst_element_parent_class() {
  return GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT));
}

// Every string is redacted, since a URI may be given to a property that expects something else.
std::string loggable_value(const GValue* value) {
  if (!G_VALUE_HOLDS_STRING(value)) {
    const TextPtr text(gst_value_serialize(value));
    return text ? text.get() : "?";
  }
  const char* text = g_value_get_string(value);
  return text != nullptr ? concat('"', redact(text), '"') : "NULL";
}

void log_property(GObject* object, GParamSpec* spec, const GValue* value) {
  const ElementLog log(GST_ELEMENT(object));
  if (!log.is_enabled(LogLevel::info)) return;
  // GObject sets every property to its default during construction.
  const bool is_constructed = reinterpret_cast<ElementInstance*>(object)->is_constructed;
  if (is_constructed || g_param_value_defaults(spec, value) == FALSE) {
    log.info("Set ", spec->name, '=', loggable_value(value));
  }
}

void init_object_class(GObjectClass* type, const ElementKind& kind) {
  type->set_property = [](GObject* object, guint id, const GValue* value, GParamSpec* spec) {
    guarded(GST_ELEMENT(object), [&] {
      log_property(object, spec, value);
      element_base_of(object).set_property(id - 1, value);
    });
  };
  type->get_property = [](GObject* object, guint id, GValue* value, GParamSpec* /*spec*/) {
    guarded(GST_ELEMENT(object), [&] { element_base_of(object).get_property(id - 1, value); });
  };
  type->notify = [](GObject* object, GParamSpec* spec) {
    guarded(GST_ELEMENT(object), [&] { element_base_of(object).property_changed(spec->name); });
  };
  type->constructed = [](GObject* object) {
    G_OBJECT_CLASS(gst_element_parent_class())->constructed(object);
    reinterpret_cast<ElementInstance*>(object)->is_constructed = true;
  };
  type->finalize = [](GObject* object) {
    delete &element_base_of(object);
    G_OBJECT_CLASS(gst_element_parent_class())->finalize(object);
  };
  guint id = 0;
  for (GParamSpec* spec : kind.properties()) g_object_class_install_property(type, ++id, spec);
}

GstStateChangeReturn change_element_state(GstElement* self, GstStateChange change) {
  return guarded(self, GST_STATE_CHANGE_FAILURE, [&] {
    ElementLog(self).debug("Changing state: ", gst_state_change_get_name(change));
    return element_base_of(self).change_state(change);
  });
}

gboolean send_element_event(GstElement* self, GstEvent* event) {
  EventPtr owned(event);
  return guarded(self, FALSE, [&] { return element_base_of(self).send_event(std::move(owned)) ? TRUE : FALSE; });
}

void init_element_class(gpointer made, gpointer data) noexcept {
  const auto* kind = static_cast<const ElementKind*>(data);
  static_cast<ElementClass*>(made)->kind = kind;
  init_object_class(G_OBJECT_CLASS(made), *kind);

  GstElementClass* type = GST_ELEMENT_CLASS(made);
  type->change_state = change_element_state;
  type->send_event = send_element_event;
  gst_element_class_set_static_metadata(type, kind->title, kind->classification, kind->description,
                                        "The gst-torch contributors");
  kind->make.add_pad_templates(type);
}

// Constructors allocate only a little, and GLib itself aborts when that fails.
void init_element_instance(GTypeInstance* instance, gpointer made_class) noexcept {
  auto* self = reinterpret_cast<ElementInstance*>(instance);
  self->element = static_cast<ElementClass*>(made_class)->kind->make.construct(&self->parent).release();
}

}  // namespace

GstStateChangeReturn ElementBase::change_state(GstStateChange change) {
  return gst_element_parent_class()->change_state(self_, change);
}

bool ElementBase::send_event(EventPtr event) {
  return gst_element_parent_class()->send_event(self_, event.release()) != FALSE;
}

ElementBase& element_base_of(void* object) {
  return *static_cast<ElementInstance*>(object)->element;
}

bool register_element(GstPlugin* plugin, const ElementKind& kind) {
  GTypeInfo info{};
  info.class_size = sizeof(ElementClass);
  info.class_init = init_element_class;
  info.class_data = &kind;
  info.instance_size = sizeof(ElementInstance);
  info.instance_init = init_element_instance;
  const GType type = g_type_register_static(GST_TYPE_ELEMENT, kind.type_name, &info, G_TYPE_FLAG_NONE);
  add_log_category(type, kind.factory_name, kind.title);
  return gst_element_register(plugin, kind.factory_name, GST_RANK_NONE, type) != FALSE;
}

void add_pad_template(GstElementClass* type, const char* name, GstPadDirection direction, GstCaps* caps) {
  GST_MINI_OBJECT_FLAG_SET(caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template(type, gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps));
}

}  // namespace gsttorch
