// For a build without dav1d.
#include "gst/elements.hpp"

bool gsttorch::register_av1_decoder(GstPlugin* /*plugin*/) {
  return true;
}
