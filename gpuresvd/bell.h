// The daemon's end of the datagrams to and from jobs' nodes.
#pragma once

#include "common/base/sockets.h"
#include "common/cluster/observation.h"

namespace gpuresv {

class Bell {
public:
    explicit Bell(int port);

    int descriptor() const { return socket_.get(); }

    // Answers the nodes that have asked. Returns the owners of the jobs that have just started or may have ended.
    std::set<Uid> listen();
    void ring(std::uint32_t record, Uid user, int serial);
    void keep_only(const Observation& seen);
    // Those of the batch jobs on one node that gpuresv started a while ago, and of which no node has told.
    const Names& unheard_nodes() const { return unheard_nodes_; }

private:
    struct Watched {
        Uid user{};
        int serial = 0;
        bool starting = false;
        Time running_since = never;
        std::map<std::string, std::pair<Address, Time>> listeners;
    };

    void tell_listeners(std::uint32_t record, Watched& watched, int serial);

    Descriptor socket_;
    std::map<std::uint32_t, Watched> jobs_;
    Names unheard_nodes_;
};

} // namespace gpuresv
