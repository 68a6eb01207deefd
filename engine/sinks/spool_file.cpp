#include "engine/sinks/spool_file.hpp"

#include <fcntl.h>
#include <glib.h>

#include <iomanip>
#include <system_error>

#include "engine/core/error.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr int kSpoolVersion = 1;
constexpr std::string_view kSpoolHeading = "gst-torch spool ";
// A file cannot shrink, so it gets no more records once it is this large.
constexpr off_t kFullSpoolFile = off_t{4} << 20;
constexpr char kWaitingMark = '+';
constexpr char kDoneMark = '-';
constexpr std::size_t kChecksumDigits = 8;

[[noreturn]] void throw_system_error(int code) {
  throw std::system_error(code, std::generic_category());
}

std::string waiting_record(std::string_view payload) {
  const std::unique_ptr<gchar, decltype(&g_free)> digest(
      g_compute_checksum_for_string(G_CHECKSUM_SHA256, payload.data(), static_cast<gssize>(payload.size())), g_free);
  return concat(kWaitingMark, std::string_view(digest.get(), kChecksumDigits), ' ', payload);
}

void require_known_version(std::string_view first_line, const std::filesystem::path& path) {
  if (!first_line.starts_with(kSpoolHeading)) return;
  const std::optional<int> version = parse_natural(first_line.substr(kSpoolHeading.size()));
  if (!version || *version <= kSpoolVersion) return;
  throw Error(Error::Kind::bad_file,
              concat("The spool file ", path, " has format version ", *version, ", and this gst-torch reads version ",
                     kSpoolVersion, ". It was left as it is. Update gst-torch, or set spool= to another folder."));
}

void read_spool_line(std::string_view line, off_t offset, SpoolFile::Contents& contents) {
  // A power cut may leave zeros in place of some records, and whole ones after them.
  const std::size_t past_zeros = line.rfind('\0') + 1;
  if (past_zeros > 0) ++contents.damaged;
  line.remove_prefix(past_zeros);
  if (line.empty() || line.starts_with(kDoneMark) || line.starts_with(kSpoolHeading)) return;
  const std::string_view payload = line.substr(std::min(line.size(), kChecksumDigits + 2));
  if (line == waiting_record(payload)) {
    contents.waiting.push_back({offset + static_cast<off_t>(past_zeros), std::string(payload)});
  } else if (past_zeros == 0) {
    ++contents.damaged;
  }
}

}  // namespace

std::shared_ptr<SpoolFile> SpoolFile::create(const std::filesystem::path& folder) {
  // Others may remove an empty folder, or an empty file that we have not locked yet.
  constexpr int kTries = 10;
  for (int tries = 0; tries < kTries; ++tries) {
    if (g_mkdir_with_parents(folder.c_str(), 0700) != 0 && errno != ENOENT) throw_system_error(errno);
    const std::filesystem::path path =
        folder / concat(std::setfill('0'), std::setw(18), g_get_real_time(), '-', std::hex, g_random_int(), kSuffix);
    FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file && errno != ENOENT) throw_system_error(errno);
    if (!file) continue;
    auto made = std::make_shared<SpoolFile>(path, std::move(file));
    if (!made->is_ours()) continue;
    Log(LogTopic::sink).debug("Created the spool file ", path);
    return made;
  }
  throw_system_error(ENOENT);
}

std::shared_ptr<SpoolFile> SpoolFile::take_over(const std::filesystem::path& path) {
  FileDescriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!file && errno != ENOENT) throw_system_error(errno);
  if (!file) return nullptr;
  auto taken = std::make_shared<SpoolFile>(path, std::move(file));
  return taken->is_ours() ? taken : nullptr;
}

SpoolFile::SpoolFile(std::filesystem::path path, FileDescriptor file)
    : path_(std::move(path)),
      file_(std::move(file)),
      ownership_(file_, FileLock::Purpose::ownership, FileLock::Mode::exclusive) {}

bool SpoolFile::is_ours() const {
  return ownership_ && file_.is_at(path_);
}

SpoolFile::Contents SpoolFile::load() {
  const std::scoped_lock lock(mutex_);
  const off_t size = file_.status().st_size;
  const std::string whole = file_.read_at(0, size);
  if (std::ssize(whole) != size) throw_system_error(EIO);
  const std::string_view text = whole;
  require_known_version(text.substr(0, text.find('\n')), path_);
  Contents contents;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    read_spool_line(text.substr(start, end - start), static_cast<off_t>(start), contents);
    start = end + 1;
  }
  waiting_ = contents.waiting.size();
  Log(LogTopic::sink).info("Read the spool file ", path_, ". Waiting events: ", waiting_);
  is_sealed_ = !text.ends_with('\n');
  remove_if_done();
  return contents;
}

std::optional<off_t> SpoolFile::append(std::string_view payload) {
  const std::string record = waiting_record(payload) + '\n';
  const std::scoped_lock lock(mutex_);
  const off_t end = lseek(file_.get(), 0, SEEK_END);
  if (is_sealed_ || end >= kFullSpoolFile || file_.status().st_nlink == 0) return std::nullopt;
  const std::string heading = end == 0 ? concat(kSpoolHeading, kSpoolVersion, '\n') : "";
  if (const int code = file_.write_whole(heading + record); code != 0) {
    is_sealed_ = true;
    remove_if_done();
    throw_system_error(code);
  }
  ++waiting_;
  return end + std::ssize(heading);
}

void SpoolFile::mark_done(off_t offset) {
  const std::scoped_lock lock(mutex_);
  const WriteSignalBlocker blocker;
  // If this fails, the worst is that the next start sends the event again.
  if (pwrite(file_.get(), &kDoneMark, 1, offset) < 0) blocker.discard_signal();
  --waiting_;
  remove_if_done();
}

void SpoolFile::sync() const {
  fdatasync(file_.get());
  const FileDescriptor folder(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

void SpoolFile::remove_if_done() {
  if (waiting_ > 0) return;
  is_sealed_ = true;
  unlink(path_.c_str());
  Log(LogTopic::sink).debug("Removed the spool file ", path_);
}

}  // namespace gsttorch
