// The thread of torchfilesrc. It plays the listed files one after another, and reports on each.
#pragma once

#include <string>
#include <vector>

#include "gst/base/settings.hpp"
#include "gst/base/source/source_thread.hpp"
#include "gst/files/file_output.hpp"
#include "gst/files/listing.hpp"
#include "gst/files/pictures/picture.hpp"

namespace gsttorch::files {

struct FileSourceSettings {
  std::string location;
  std::string stream_name;
  int picture_duration = 0;

  static const std::vector<Property<FileSourceSettings>>& properties();
};

class Player final : public SourceThread {
 public:
  // Lists the files at once, and throws an Error if the location names none.
  Player(SourcePad& pad, FileSourceSettings settings);

 private:
  void produce() override;
  void push_eos() override { output_.end(); }
  void interrupt(GstFlowReturn reason) override { output_.stop_flow(reason); }

  std::string play(const ListedFile& file);
  bool send_picture(Picture picture);
  void report(std::size_t index, const std::string& problem) const;

  const FileSourceSettings settings_;
  const Listing listing_;
  FileOutput output_;
};

}  // namespace gsttorch::files
