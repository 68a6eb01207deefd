#include "engine/model/package.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>

#include "cuda/runtime.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/model/archive.hpp"

namespace gsttorch {
namespace {

using Bounds = PackageInput::Bounds;

std::vector<std::smatch> matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_iterator(text.begin(), text.end(), expression), std::sregex_iterator()};
}

int number(const std::ssub_match& digits) {
  return parse_natural(digits.str()).value_or(std::numeric_limits<int>::max());
}

std::map<int, Bounds> sizes_checked(const std::string& checks) {
  std::map<int, Bounds> sizes;
  for (const std::smatch& fixed : matches(checks, R"(if \((\d+)L* != \w+_size\[(\d)\]\))")) {
    sizes[number(fixed[2])] = {number(fixed[1]), number(fixed[1])};
  }
  for (const std::smatch& limit : matches(checks, R"(if \(\w+_size\[(\d)\] ([<>]) (\d+)L*\))")) {
    Bounds& bounds = sizes[number(limit[1])];
    (limit[2] == "<" ? bounds.min : bounds.max) = number(limit[3]);
  }
  return sizes;
}

// Whether the strides that it checks are those of a dense tensor whose dimensions lie in this order, innermost first.
bool has_order(const std::string& checks, std::map<int, Bounds> sizes, const std::array<int, 4>& order) {
  std::map<int, std::int64_t> dense;
  std::int64_t stride = 1;
  for (const int dimension : order) {
    if (sizes[dimension].max > 1) dense[dimension] = stride;
    if (!sizes[dimension].is_fixed()) break;
    stride *= sizes[dimension].max;
  }
  return std::ranges::all_of(matches(checks, R"(if \((\d+)L* != \w+_stride\[(\d)\]\))"), [&](const std::smatch& check) {
    const int dimension = number(check[2]);
    return sizes[dimension].max == 1 || (dense.contains(dimension) && dense[dimension] == number(check[1]));
  });
}

// The kernel's names for what AOTInductor calls the instruction sets that it compiles for.
bool has_instructions(const std::string& name) {
  static const std::map<std::string, std::string> flags{
      {"AVX2", "avx2"}, {"AVX512", "avx512vl"}, {"AVX512_VNNI", "avx512_vnni"}, {"AMX_TILE", "amx_tile"}};
  if (!flags.contains(name)) return true;
  std::ifstream processor("/proc/cpuinfo");
  for (std::string line; std::getline(processor, line);) {
    if (line.starts_with("flags")) return std::ranges::count(split(line, ' '), flags.at(name)) > 0;
  }
  return true;
}

std::string gpu_obstacle([[maybe_unused]] const Package& package, [[maybe_unused]] int gpu) {
#if GSTTORCH_CUDA
  const int built = package.capability;
  const int here = cuda::compute_capability(gpu);
  if (built != 0 && (here < built || (here / 10 != built / 10 && !package.has_ptx))) {
    return concat("a GPU of compute capability ", built / 10, '.', built % 10, ", and this one has ", here / 10, '.',
                  here % 10);
  }
#endif
  return {};
}

// Empty if the package can run there, else what it was built for, as in "the CPU".
std::string package_obstacle(const Package& package, const Device& device) {
  if (package.device != (device.gpu ? "cuda" : "cpu")) return package.device == "cpu" ? "the CPU" : package.device;
  utsname system{};
  if (uname(&system) == 0 && !package.machine.empty() && package.machine != system.machine) {
    return concat(package.machine, " processors");
  }
  if (device.gpu) return gpu_obstacle(package, *device.gpu);
  for (const std::string& name : split(package.instructions, ' ')) {
    if (!has_instructions(name)) return concat("a processor with ", name);
  }
  return {};
}

}  // namespace

bool PackageInput::takes(Size size) const {
  // A side that may vary has a step which the package does not state. That of detectors is 32.
  const auto within = [](int side, const Bounds& bounds) {
    return side >= bounds.min && side <= bounds.max && (bounds.is_fixed() || side % 32 == 0);
  };
  return within(size.width, width) && within(size.height, height);
}

Size PackageInput::nearest(Size size) const {
  return {std::clamp(size.width, width.min, width.max), std::clamp(size.height, height.min, height.max)};
}

std::optional<PackageInput> read_package_input(const std::string& source) {
  const std::size_t start = source.find("void check_input_0(");
  if (start == std::string::npos || source.find("void check_input_1(") != std::string::npos) return std::nullopt;
  const std::string checks = source.substr(start, source.find("\n}", start) - start);
  const std::vector<std::smatch> type = matches(checks, R"(aoti_torch_dtype_(float32|float16|bfloat16)\()");
  std::map<int, Bounds> sizes = sizes_checked(checks);
  const int channels = sizes[1].max;
  if (type.empty() || sizes.contains(4) || !sizes[1].is_fixed() || (channels != 1 && channels != 3))
    return std::nullopt;
  const bool contiguous = has_order(checks, sizes, {3, 2, 1, 0});
  if (!contiguous && !has_order(checks, sizes, {1, 3, 2, 0})) return std::nullopt;

  PackageInput input{Precision::fp32, sizes[0], sizes[2], sizes[3], channels, !contiguous};
  // Grey has both orders at once, and differs only in this stride.
  if (channels == 1) input.channels_last = !matches(checks, R"(if \(1L* != \w+_stride\[1\]\))").empty();
  if (type[0][1] != "float32") input.precision = type[0][1] == "float16" ? Precision::fp16 : Precision::bf16;
  // The compiler states 2 for any size that may vary, since it does not trace with 1. The code takes 1 as well.
  if (input.batch.min == 2 && !input.batch.is_fixed()) input.batch.min = 1;
  return input;
}

std::optional<Package> read_package(const Archive& archive, const std::filesystem::path& path) {
  const std::filesystem::path library = archive.find(".so");
  if (library.empty()) return std::nullopt;
  const std::string stem = std::filesystem::path(library).replace_extension();
  const std::optional<PackageInput> input = read_package_input(archive.read(stem + ".cpp"));
  if (!input) {
    throw Error(Error::Kind::bad_file,
                concat("The package ", path, " does not state that it takes one batch of floating-point pictures. ",
                       "Export it on a [B,3,H,W] tensor alone, as gst-torch-export-model MODEL model.pt2 does."));
  }
  const auto facts = nlohmann::json::parse(archive.read(stem + "_metadata.json"));
  return Package{
      library.parent_path().filename(),      *input,
      facts.value("AOTI_DEVICE_KEY", "cpu"), facts.value("AOTI_MACHINE", ""),
      facts.value("AOTI_CPU_ISA", ""),       parse_natural(facts.value("AOTI_COMPUTE_CAPABILITY", "")).value_or(0),
      archive.find(".cubin").empty()};
}

void require_usable_package(const std::filesystem::path& path, const Package& package, const Device& device,
                            std::optional<Precision> precision) {
  if (const std::string built_for = package_obstacle(package, device); !built_for.empty()) {
    throw Error(Error::Kind::device, concat("The package ", path, " cannot run on ", device.name(),
                                            ": it was built for ", built_for, ". ", package_remedy(device)));
  }
  const Precision own = package.input.precision;
  if (precision.value_or(own) != own) {
    throw Error(Error::Kind::bad_setting,
                concat("The package ", path, " was compiled at ", name_of(own),
                       ". Leave precision unset, or export it again with another --precision."));
  }
}

std::string package_remedy(const Device& device) {
  return concat("Export it on this machine: gst-torch-export-model MODEL model.pt2 --device ", device.name());
}

}  // namespace gsttorch
