// Host and device memory as different types. This needs no CUDA toolkit.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define GSTTORCH_PORTABLE __host__ __device__
#else
#define GSTTORCH_PORTABLE
#endif

struct CUstream_st;
struct CUevent_st;

namespace gsttorch {

using StreamHandle = CUstream_st*;
using EventHandle = CUevent_st*;

enum class Space : std::uint8_t { host, device };

// An address that knows which processor may follow it. It owns nothing.
template <class T, Space S>
class Pointer {
 public:
  Pointer() = default;
  GSTTORCH_PORTABLE explicit Pointer(T* address) : address_(address) {}
  template <class U>
    requires std::convertible_to<U*, T*>
  GSTTORCH_PORTABLE Pointer(Pointer<U, S> other) : address_(other.get()) {}

  GSTTORCH_PORTABLE T* get() const { return address_; }
  GSTTORCH_PORTABLE Pointer operator+(std::ptrdiff_t count) const { return Pointer(address_ + count); }

 private:
  T* address_ = nullptr;
};

template <class T>
using HostPointer = Pointer<T, Space::host>;
template <class T>
using DevicePointer = Pointer<T, Space::device>;

}  // namespace gsttorch
