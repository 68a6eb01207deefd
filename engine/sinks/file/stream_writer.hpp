#pragma once

#include <mutex>

#include "engine/sinks/file/line_writer.hpp"
#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Writes to a pipe, a device, or a descriptor that the process was given. It only ever adds to what is there.
class StreamWriter final : public LineWriter {
 public:
  // The process's one writer for what `output` leads to. If that is not open, errno says why. Throws Error.
  static std::shared_ptr<LineWriter> share(FileDescriptor output, const std::string& name);

  StreamWriter(FileDescriptor output, std::string name);

  // The rest of a line that was given up goes before the next one.
  bool write(std::string_view line, const std::atomic<bool>& give_up) override;

 private:
  void write_to_file(std::string_view line);
  bool send_unlocked(const std::atomic<bool>& give_up);

  const FileDescriptor output_;
  const std::string name_;
  const bool is_file_;

  // For a file, which a shell opens for writing alone.
  FileDescriptor reader_;
  FileLock claim_;

  std::timed_mutex mutex_;
  std::string unsent_;
  bool has_begun_ = false;
};

}  // namespace gsttorch
