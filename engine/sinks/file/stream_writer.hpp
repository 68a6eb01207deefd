#pragma once

#include <mutex>

#include "engine/sinks/file/line_writer.hpp"
#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Writes to a pipe, a device, or an inherited descriptor. It only ever appends.
class StreamWriter final : public LineWriter {
 public:
  // Returns the process's one writer for the target of `output`. If `output` is not open, errno must say why. Throws
  // Error.
  static std::shared_ptr<LineWriter> share(FileDescriptor output, const std::string& name);

  StreamWriter(FileDescriptor output, std::string name);

  // The rest of a cancelled line is written before the next line.
  bool write(std::string_view line, const std::atomic<bool>& cancel) override;

 private:
  void write_to_file(std::string_view line);
  bool send_unlocked(const std::atomic<bool>& cancel);

  const FileDescriptor output_;
  const std::string name_;
  const bool is_file_;

  // A shell opens a redirected file write-only, so reading and locking it need a second descriptor.
  FileDescriptor reader_;
  FileLock ownership_;

  std::timed_mutex mutex_;
  std::string unsent_;
  bool has_begun_ = false;
};

}  // namespace gsttorch
