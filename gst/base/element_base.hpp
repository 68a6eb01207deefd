// The GObject glue that filters and sources share: type registration, properties and state changes.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "gst/base/owned.hpp"
#include "gst/base/settings.hpp"

namespace gsttorch {

// The C++ half of a GstElement, which owns it. Any virtual method may throw, and that becomes an error on the bus.
// Filters derive from FilterElement (filter_element.hpp), and sources from SourceElement (source/source_element.hpp).
class ElementBase {
 public:
  explicit ElementBase(GstElement* self) : self_(self) {}
  virtual ~ElementBase() = default;
  ElementBase(const ElementBase&) = delete;
  ElementBase& operator=(const ElementBase&) = delete;

  // The index is the property's position in ElementKind::properties.
  virtual void set_property(std::size_t index, const GValue* value) { properties().set(index, value); }
  virtual void get_property(std::size_t index, GValue* value) { properties().get(index, value); }
  // This is called after all of the properties in one g_object_set have been set.
  virtual void property_changed(std::string_view /*name*/) {}

  // An override calls the method here to chain up to GstElement.
  virtual GstStateChangeReturn change_state(GstStateChange change);
  virtual bool send_event(EventPtr event);

  GstElement* self() const { return self_; }

 private:
  virtual PropertyStore& properties() = 0;

  GstElement* self_;
};

// The C++ half of one of our elements.
ElementBase& element_base_of(void* object);

struct ElementConstructor {
  void (*add_pad_templates)(GstElementClass* type);
  std::unique_ptr<ElementBase> (*construct)(GstElement* self);
};

template <class Derived>
inline constexpr ElementConstructor make_element{
    Derived::add_pad_templates,
    [](GstElement* self) -> std::unique_ptr<ElementBase> { return std::make_unique<Derived>(self); }};

// Describes one element of the plugin.
struct ElementKind {
  const char* factory_name;  // This is also the name of its debug category.
  const char* type_name;
  const char* title;
  const char* classification;
  const char* description;
  std::vector<GParamSpec*> (*properties)();
  ElementConstructor make;  // Write make_element<TheClass>.
};

// `kind` must last as long as the process.
bool register_element(GstPlugin* plugin, const ElementKind& kind);

// Adds the template of a pad that is always present.
void add_pad_template(GstElementClass* type, const char* name, GstPadDirection direction, GstCaps* caps);

}  // namespace gsttorch
