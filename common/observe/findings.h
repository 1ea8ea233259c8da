// What would have become of each job, had gpuresv enforced.
#pragma once

#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/store/sqlite.h"

namespace gpuresv {

struct Finding {
    // From the least harm to the most. `adjusted` is a job without GPUs that would get other nodes, CPUs or memory.
    enum class Effect { unchanged, sooner, adjusted, later, stopped, refused };

    JobId job;
    int attempt = 0;
    Uid user{};
    Time submitted;
    Effect effect = Effect::unchanged;
    std::optional<Time> started;
    // Nothing if it would be waiting still, or would have been when it really ended.
    std::optional<Time> would_start;
    // The reason or event behind the effect.
    std::string code;
    std::string message;

    bool operator==(const Finding&) const = default;
};

class Findings {
public:
    explicit Findings(const std::string& path);

    // Each replaces an earlier one about the same attempt.
    void save(const std::vector<Finding>& findings, Time forget_before);
    void clear();

    // About the jobs submitted from `start` on. It lists the latest `limit` that would have been harmed.
    Json report(Time start, int limit, const std::function<std::string(Uid)>& name_of_user);

private:
    Database database_;
};

} // namespace gpuresv
