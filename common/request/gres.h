// Reads Slurm's lists of generic resources, in the spelling of every supported release.
#pragma once

#include "common/model/job_request.h"

#include <concepts>
#include <cstdint>
#include <utility>

namespace gpuresv {

// Larger counts of GPUs, CPUs, tasks and nodes are read as this, which no cluster can meet and no product of two
// overflows.
inline constexpr int largest_count = 1 << 24;
constexpr int capped(std::integral auto count) {
    return std::cmp_less(count, largest_count) ? static_cast<int>(count) : largest_count;
}

struct GresItem {
    std::string name;
    // Empty if none was given.
    std::string type;
    // What does not fit is read as the largest number that does.
    std::uint64_t count = 1;

    bool operator==(const GresItem&) const = default;
};

// Takes "gres:gpu:medium:2", "gres/gpu:medium=2" and a node's "gpu:medium:4(S:0-1)". Skips what is not a generic
// resource, such as "cpu=2". Text that Slurm will refuse is read somehow, and never as fewer GPUs.
std::vector<GresItem> parse_gres(std::string_view list);

// The GPUs of one type that a job asks for; 0 where it does not say.
struct GpuAsk {
    // Empty for any type.
    std::string gpu_class;
    int per_job = 0;
    int per_node = 0;
    int per_socket = 0;
    int per_task = 0;

    bool operator==(const GpuAsk&) const = default;
};

// Empty if the job names no GPU, or 0 of them.
std::vector<GpuAsk> gpu_asks(const JobRequest& request);

// What a node's list names besides GPUs, each by its name and, if it has a type, also as "name:type".
GresCounts other_gres(std::string_view list);

// The same for what a job needs on each of its `nodes`, where it has that many sockets and tasks.
GresCounts other_gres(const GresLists& lists, int nodes, int sockets, int tasks);

// As Slurm writes a count: "40G", or "1500".
std::string gres_count_text(std::uint64_t count);

// "shard" or "mps" if the job asks for a part of a GPU, else "".
std::string gpu_sharing(const JobRequest& request);

// The count that a list such as --cpus-per-gpu's gives for GPUs.
std::uint64_t per_gpu(std::string_view list);

// `list` with its untyped GPUs given a type.
std::string with_gpu_type(std::string_view list, const std::string& gpu_class);

std::string without_gpus(std::string_view list, const std::string& type);

// `list` with one more entry for GPUs, spelled like the entries of `model`.
std::string with_gpus(std::string_view list, std::string_view model, const std::string& type, int count);

} // namespace gpuresv
