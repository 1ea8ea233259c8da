#include "common/decide/demands.h"

#include "common/base/codec.h"

namespace gpuresv {
namespace {

template <class Value> std::size_t hash_of(const Value& value) {
    if constexpr (Record<Value>) {
        std::size_t hash = 0;
        Value::fields(value, [&](const char*, const auto& member) { hash = hash * 1'000'003 + hash_of(member); });
        return hash;
    } else if constexpr (is_optional<Value>) {
        return value ? 1 + hash_of(*value) : 0;
    } else if constexpr (std::is_same_v<Value, Duration>) {
        return hash_of(value.count());
    } else {
        return is_blank(value) ? 0 : std::hash<Value>{}(value);
    }
}

} // namespace

void Demands::begin_pass(const World& world) {
    // The settings that the plugin is given, which resolves requests too.
    if (auto settings = encode(world.config).dump();
        !cluster_ || *cluster_ != world.cluster() || settings != settings_) {
        known_.clear();
        cluster_ = std::make_shared<const Cluster>(world.cluster());
        settings_ = std::move(settings);
    }
    for (auto entry = known_.begin(); entry != known_.end();)
        entry = std::exchange(entry->second.asked, false) ? std::next(entry) : known_.erase(entry);
}

const std::variant<Demand, Reason>& Demands::of(const JobRequest& request, const Submitter& submitter,
                                                const Config& config) {
    const auto hash = hash_of(request);
    for (auto [entry, end] = known_.equal_range(hash); entry != end; ++entry) {
        if (auto& known = entry->second; known.request == request && known.submitter == submitter) {
            known.asked = true;
            return known.answer;
        }
    }
    auto answer = resolve(request, *cluster_, config, Search::all_options, submitter);
    return known_.emplace(hash, Known{request, submitter, std::move(answer)})->second.answer;
}

} // namespace gpuresv
