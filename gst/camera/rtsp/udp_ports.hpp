// The two sockets of transport=udp: one for RTP, and the next for RTCP.
#pragma once

#include <array>
#include <vector>

#include "gst/base/owned.hpp"
#include "gst/camera/rtsp/gio.hpp"

namespace gsttorch::camera {

class UdpPorts {
 public:
  static constexpr std::size_t kRtp = 0;
  static constexpr std::size_t kRtcp = 1;

  // Binds on the address by which `control` reaches the camera. Throws a ConnectionError if it cannot.
  explicit UdpPorts(GSocket* control);

  int port(std::size_t which) const { return first_port_ + static_cast<int>(which); }
  int descriptor(std::size_t which) const { return g_socket_get_fd(sockets_.at(which).get()); }

  // Records the camera's ports, and sends a packet to each, which opens the way back through a firewall or NAT.
  void set_server_ports(int rtp_port, int rtcp_port);
  // Returns null if no datagram is waiting.
  BufferPtr receive(std::size_t which);
  void send(std::size_t which, const void* data, std::size_t size);

 private:
  GioPtr<GSocketAddress> camera_;
  std::array<GioPtr<GSocket>, 2> sockets_;
  std::array<GioPtr<GSocketAddress>, 2> peers_;
  int first_port_ = 0;
  std::vector<char> datagram_;
};

}  // namespace gsttorch::camera
