// Tells a job's nodes when its grant has changed, and hears from them when it starts or ends.
#pragma once

#include "common/base/sockets.h"
#include "common/model/world.h"

namespace gpuresv {

class NodeNotifier {
public:
    explicit NodeNotifier(int port);

    int descriptor() const { return socket_.get(); }

    // Answers the nodes that have asked. Returns the owners of the jobs that have just started or may have ended.
    std::set<Uid> listen();
    void announce_grant(std::uint32_t record, Uid user, int serial);
    void follow_jobs(const Observation& seen);
    // The nodes on which a one-node batch job has run for a while without any notification from there.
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
