// RAII for device memory and pinned host memory, and copies between them. Allocating and freeing can stall the whole
// device, so the steady state must do neither.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/core/frame.hpp"

namespace gsttorch::cuda {

namespace detail {
using Block = std::unique_ptr<void, void (*)(void*)>;
Block allocate(Space space, std::size_t bytes);
void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream);
void zero(void* to, std::size_t bytes, StreamHandle stream);
}  // namespace detail

// Returns the number of allocations that this process has made through these types.
std::uint64_t allocation_count();

// An uninitialised array in device memory or pinned host memory.
template <class T, Space S>
class Array {
 public:
  Array() = default;
  explicit Array(std::size_t size) : block_(detail::allocate(S, size * sizeof(T))), size_(size) {}

  std::size_t size() const { return size_; }
  Pointer<T, S> data() const { return Pointer<T, S>(static_cast<T*>(block_.get())); }

  std::span<T> span() const
    requires(S == Space::host)
  {
    return {data().get(), size_};
  }

  // Pinned memory is mapped (zero-copy), so kernels can access it over the bus at the same address.
  DevicePointer<T> mapped() const
    requires(S == Space::host)
  {
    return DevicePointer<T>(data().get());
  }

 private:
  detail::Block block_{nullptr, nullptr};
  std::size_t size_ = 0;
};

template <class T>
using DeviceArray = Array<T, Space::device>;
template <class T>
using PinnedArray = Array<T, Space::host>;

// These functions are asynchronous: they enqueue work in the stream and return.
template <class T, class From, Space ToSpace, Space FromSpace>
  requires std::same_as<const T, const From>
void copy(Pointer<T, ToSpace> to, Pointer<From, FromSpace> from, std::size_t count, StreamHandle stream) {
  detail::copy(to.get(), from.get(), count * sizeof(T), stream);
}

template <class T>
void zero(DevicePointer<T> to, std::size_t count, StreamHandle stream) {
  detail::zero(to.get(), count * sizeof(T), stream);
}

// `extent` is in bytes and rows.
void copy_plane(const Plane<Space::device>& to, const Plane<Space::device>& from, Size extent, StreamHandle stream);

// A device array with a pinned staging buffer. The host writes the values and kernels read them.
template <class T>
struct Mirror {
  PinnedArray<T> host;
  DeviceArray<T> device;

  Mirror() = default;
  explicit Mirror(std::size_t size) : host(size), device(size) {}

  // The staging buffer must not change until the stream has finished the copy.
  void upload(std::size_t count, StreamHandle stream) const { copy(device.data(), host.data(), count, stream); }
};

}  // namespace gsttorch::cuda
