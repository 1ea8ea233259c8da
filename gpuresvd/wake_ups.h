// The daemon's end of the datagrams by which the job_submit plugin asks for a pass.
#pragma once

#include "common/base/ids.h"
#include "common/base/sockets.h"

#include <map>
#include <set>

namespace gpuresv {

class WakeUps {
public:
    struct News {
        // Those whose jobs are new or changed, and the accounts of the new ones.
        std::map<Uid, std::set<std::string>> owners;
        // Anyone's may be.
        bool incomplete = false;
    };

    explicit WakeUps(const std::string& path);

    int descriptor() const { return socket_.get(); }
    News take();

private:
    Descriptor socket_;
};

} // namespace gpuresv
