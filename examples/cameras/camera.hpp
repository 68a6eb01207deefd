// Each camera has its own pipeline, so an error stops only that camera. All cameras share the model and its batches.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

struct Status {
  std::string state;
  std::string running_on;  // The device that device=auto chose.
  double frame_rate = 0;
  double inference_rate = 0;
  double latency_ms = 0;
  std::string note;  // Why it is offline or has failed.
};

class Camera {
 public:
  Camera(std::string uri, std::string device, const std::string& model)
      : uri_(std::move(uri)), device_(std::move(device)) {
    source_ = add("torchcamerasrc");
    detector_ = add("torchdetect");
    GstElement* sink = add("fakesink");  // Your own work goes here: torchpublish, or a probe as in pad_probe.c.
    g_object_set(source_, "uri", uri_.c_str(), "loop", TRUE, nullptr);
    g_object_set(detector_, "model", model.c_str(), "device", device_.c_str(), nullptr);
    gst_element_link_many(source_, detector_, sink, nullptr);
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  }

  const std::string& uri() const { return uri_; }
  const std::string& device() const { return device_; }

  // Call it regularly: it also empties the bus.
  Status poll() {
    read_bus();
    Status status{.state = state_, .note = note_};
    if (state_ != "streaming") return status;
    g_autoptr(GstStructure) stats = nullptr;
    g_object_get(detector_, "stats", &stats, nullptr);
    status.running_on = gst_structure_get_string(stats, "model-device");
    gst_structure_get_double(stats, "frame-rate", &status.frame_rate);
    gst_structure_get_double(stats, "inference-rate", &status.inference_rate);
    gst_structure_get_double(stats, "latency-p95-ms", &status.latency_ms);
    return status;
  }

 private:
  struct Stop {
    void operator()(GstElement* pipeline) const {
      gst_element_set_state(pipeline, GST_STATE_NULL);
      gst_object_unref(pipeline);
    }
  };

  GstElement* add(const std::string& factory) {
    GstElement* element = gst_element_factory_make(factory.c_str(), nullptr);
    if (element == nullptr) {
      throw std::runtime_error("There is no " + factory + ". Check that GST_PLUGIN_PATH names the plugin's folder.");
    }
    gst_bin_add(GST_BIN(pipeline_.get()), element);
    return element;
  }

  void read_bus() {
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline_.get());
    while (state_ != "failed") {
      g_autoptr(GstMessage) message = gst_bus_pop(bus);
      if (message == nullptr) return;
      if (gst_message_has_name(message, "camera-state") != FALSE) {
        const GstStructure* fields = gst_message_get_structure(message);
        g_autofree gchar* nick = gst_value_serialize(gst_structure_get_value(fields, "state"));
        state_ = nick;
        note_ = gst_structure_get_string(fields, "reason");
      } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_LATENCY) {
        gst_bin_recalculate_latency(GST_BIN(pipeline_.get()));
      } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
        g_autoptr(GError) error = nullptr;
        gst_message_parse_error(message, &error, nullptr);
        state_ = "failed";
        note_ = error->message;
        gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
      }
    }
  }

  std::string uri_;
  std::string device_;
  std::string state_ = "connecting";
  std::string note_;
  std::unique_ptr<GstElement, Stop> pipeline_{gst_pipeline_new(nullptr)};
  GstElement* source_ = nullptr;  // The pipeline owns both.
  GstElement* detector_ = nullptr;
};
