#pragma once

#include <mutex>

#include "engine/sinks/file/line_writer.hpp"
#include "engine/sinks/file_io.hpp"

namespace gsttorch {

// Writes to the regular file at a path, and follows the path when the file is rotated. It refuses a file that holds
// anything but our results, and changes nothing before its first line or commit().
class ResultsFile final : public LineWriter {
 public:
  // Returns the process's one writer for the file. The old lines stay if any caller wants to append. Processes can
  // share a file only if all of them append. Throws Error.
  static std::shared_ptr<LineWriter> share(const std::string& location, bool append);

  ResultsFile(const std::string& location, bool append);
  ~ResultsFile() override;
  ResultsFile(const ResultsFile&) = delete;
  ResultsFile& operator=(const ResultsFile&) = delete;

  bool write(std::string_view line, const std::atomic<bool>& cancel) override;
  void commit() override;

 private:
  void open_path();
  void require_results_format(const FileDescriptor& file) const;
  void follow_rotation();
  void begin();
  void end_last_line();

  const std::string path_;  // It is absolute, since the working directory may change.
  const std::string name_;
  const FileLock::Mode mode_;

  std::mutex mutex_;
  FileDescriptor file_;
  FileLock ownership_;
  bool replaces_;
  bool was_created_ = false;
  bool has_begun_ = false;
};

}  // namespace gsttorch
