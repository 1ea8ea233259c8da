// The daemon's end of the datagrams by which the job_submit plugin asks for a pass.
#pragma once

#include "common/base/ids.h"
#include "common/base/sockets.h"

#include <set>

namespace gpuresv {

class WakeUps {
public:
    struct News {
        // Those whose jobs are new or changed, each with the job's account.
        std::set<std::pair<Uid, std::string>> owners;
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
