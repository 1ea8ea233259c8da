// The daemon's end of the datagrams to and from jobs' nodes.
#pragma once

#include "common/base/sockets.h"
#include "common/cluster/observation.h"

namespace gpuresv {

class Bell {
public:
    explicit Bell(int port);

    int descriptor() const { return socket_.get(); }

    // Answers the nodes that have asked. Returns whether one told of a job that has just started or may have ended.
    bool listen();
    void ring(std::uint32_t record, int serial);
    void keep_only(const Observation& seen);

private:
    struct Watched {
        int serial = 0;
        bool starting = false;
        std::map<std::string, std::pair<Address, Time>> listeners;
    };

    Descriptor socket_;
    std::map<std::uint32_t, Watched> jobs_;
};

} // namespace gpuresv
