#pragma once

#include <memory>

#include "engine/sinks/mqtt/mqtt_settings.hpp"
#include "engine/sinks/transport.hpp"

namespace gsttorch {

// Publishes through libmosquitto, at QoS 1 if the broker has that. It does not connect yet.
// Throws Error for bad settings.
std::unique_ptr<Transport> make_mqtt_transport(MqttSettings settings);

}  // namespace gsttorch
