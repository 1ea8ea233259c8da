#include "gpuresvd/front.h"

namespace gpuresv {

Front::Front(Service& service, Alarm& alarm, const StateFolder& /*folder*/)
    : router_(service, alarm), plain_(service.config()->port, router_.handlers()) {}

void Front::reconfigure(const Config& /*config*/) {}

} // namespace gpuresv
