#include "engine/model/torchscript/traced_input.hpp"

#include <algorithm>
#include <vector>

#include "engine/core/view.hpp"

namespace gsttorch {
namespace {

// Takes a whole number off the front: an opcode that tells its width, then its bytes, lowest first.
std::optional<int> take_number(std::string_view& pickle) {
  const std::size_t index = pickle.empty() ? std::string_view::npos : std::string_view("KMJ").find(pickle.front());
  if (index == std::string_view::npos) return std::nullopt;
  const std::size_t width = std::size_t{1} << index;
  if (pickle.size() <= width) return std::nullopt;
  unsigned value = 0;
  for (std::size_t i = width; i > 0; --i) value = value << 8U | static_cast<unsigned char>(pickle[i]);
  pickle.remove_prefix(width + 1);
  return static_cast<int>(value);
}

}  // namespace

std::optional<TracedInput> traced_input(std::string_view pickle) {
  // A tensor is written as its storage, which ends so and is given a one-byte memo, then its offset and its shape.
  constexpr std::string_view kAfterStorage = "tQq";
  const std::size_t start = pickle.find(kAfterStorage);
  if (start == std::string_view::npos) return std::nullopt;
  const bool bytes = pickle.find("ByteStorage") < start;
  pickle.remove_prefix(std::min(pickle.size(), start + kAfterStorage.size() + 1));
  if (!take_number(pickle) || !pickle.starts_with('(')) return std::nullopt;
  pickle.remove_prefix(1);
  std::vector<int> shape;
  while (const std::optional<int> side = take_number(pickle)) shape.push_back(*side);
  if (shape.size() != 4 || std::ranges::min(shape) < 1 || std::ranges::max(shape) > kLargestInputSide)
    return std::nullopt;
  return TracedInput{shape[0], shape[1], {shape[3], shape[2]}, bytes};
}

}  // namespace gsttorch
