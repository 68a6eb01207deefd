#include "gst/camera/rtsp/udp_ports.hpp"

#include <sys/socket.h>

#include "gst/camera/connection_end.hpp"

namespace gsttorch::camera {
namespace {

constexpr int kHighestPort = 65535;

GioPtr<GSocketAddress> with_port(GSocketAddress* host, int port) {
  auto* from = G_INET_SOCKET_ADDRESS(host);
  // A link-local address means nothing without its interface.
  const bool has_scope = g_socket_address_get_family(host) == G_SOCKET_FAMILY_IPV6;
  const guint scope = has_scope ? g_inet_socket_address_get_scope_id(from) : 0;
  return GioPtr<GSocketAddress>(
      G_SOCKET_ADDRESS(g_object_new(G_TYPE_INET_SOCKET_ADDRESS, "address", g_inet_socket_address_get_address(from),
                                    "port", static_cast<guint>(port), "scope-id", scope, nullptr)));
}

GioPtr<GSocket> bound_socket(GSocketAddress* host, int port) {
  GioPtr<GSocket> made(
      g_socket_new(g_socket_address_get_family(host), G_SOCKET_TYPE_DATAGRAM, G_SOCKET_PROTOCOL_UDP, nullptr));
  if (!made || g_socket_bind(made.get(), with_port(host, port).get(), FALSE, nullptr) == FALSE) return nullptr;
  g_socket_set_blocking(made.get(), FALSE);
  // A key frame comes all at once. Only a privileged process may go past the system's limit.
  constexpr int kBufferBytes = 512 << 10;
  if (g_socket_set_option(made.get(), SOL_SOCKET, SO_RCVBUFFORCE, kBufferBytes, nullptr) == FALSE) {
    g_socket_set_option(made.get(), SOL_SOCKET, SO_RCVBUF, kBufferBytes, nullptr);
  }
  return made;
}

int port_of(GSocket* socket) {
  const GioPtr<GSocketAddress> address(g_socket_get_local_address(socket, nullptr));
  return address ? g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(address.get())) : 0;
}

}  // namespace

UdpPorts::UdpPorts(GSocket* control) : camera_(g_socket_get_remote_address(control, nullptr)), datagram_(1 << 16) {
  const GioPtr<GSocketAddress> here(g_socket_get_local_address(control, nullptr));
  for (int tries = 0; here && camera_ && tries < 20; ++tries) {
    GioPtr<GSocket> any = bound_socket(here.get(), 0);
    if (!any) break;
    // RTP takes the even port of the pair.
    const int port = port_of(any.get());
    first_port_ = port & ~1;
    sockets_.at(port & 1) = std::move(any);
    sockets_.at(1 - (port & 1)) = bound_socket(here.get(), port ^ 1);
    if (sockets_[kRtp] && sockets_[kRtcp]) return;
  }
  throw ConnectionError(ConnectionEnd::Kind::lost, "No UDP ports can be opened. Try transport=tcp.");
}

void UdpPorts::set_server_ports(int rtp_port, int rtcp_port) {
  if (rtp_port <= 0 || rtp_port > kHighestPort || rtcp_port <= 0 || rtcp_port > kHighestPort) return;
  peers_ = {with_port(camera_.get(), rtp_port), with_port(camera_.get(), rtcp_port)};
  constexpr std::array<guint8, 12> kEmptyPacket{0x80};
  constexpr std::array<guint8, 8> kEmptyReport{0x80, 201, 0, 1};
  send(kRtp, kEmptyPacket.data(), kEmptyPacket.size());
  send(kRtcp, kEmptyReport.data(), kEmptyReport.size());
}

BufferPtr UdpPorts::receive(std::size_t which) {
  const gssize size = g_socket_receive(sockets_.at(which).get(), datagram_.data(), datagram_.size(), nullptr, nullptr);
  return BufferPtr(size > 0 ? gst_buffer_new_memdup(datagram_.data(), size) : nullptr);
}

void UdpPorts::send(std::size_t which, const void* data, std::size_t size) {
  if (!peers_.at(which)) return;
  g_socket_send_to(sockets_.at(which).get(), peers_.at(which).get(), static_cast<const gchar*>(data), size, nullptr,
                   nullptr);
}

}  // namespace gsttorch::camera
