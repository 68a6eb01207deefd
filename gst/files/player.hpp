// Plays the listed files one after another, in a thread of its own, and reports on each.
#pragma once

#include <thread>

#include "gst/base/settings.hpp"
#include "gst/camera/monitor.hpp"
#include "gst/files/listing.hpp"
#include "gst/files/outlet.hpp"
#include "gst/files/pictures/picture.hpp"

namespace gsttorch::files {

struct FileSourceSettings {
  std::string location;
  std::string stream_name;
  int picture_duration = 0;

  static const std::vector<Property<FileSourceSettings>>& properties();
};

// Lasts from a start to a stop.
class Player {
 public:
  // A location that names no file is an Error.
  Player(GstElement* element, GstPad* pad, FileSourceSettings settings);

  void start();
  // Waits for a frame that is on its way downstream.
  void stop();
  // Sends EOS after the current frame.
  void end_stream();

 private:
  void run();
  void play_all();
  std::string play(const ListedFile& file);
  bool send_picture(Picture picture);
  void report(std::size_t index, const std::string& problem) const;

  const FileSourceSettings settings_;
  const Listing listing_;
  Outlet outlet_;
  camera::Monitor monitor_;
  bool is_ending_ = false;  // These two are under the monitor.
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace gsttorch::files
