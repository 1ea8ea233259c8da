// The entry points. None but the refusal of a task may fail: failing anywhere else drains the node.
#include "common/doctor/stamp.h"
#include "spank_gpuresv/contexts.h"

#include <exception>
#include <slurm/slurm_version.h>

namespace {

int without_exceptions(const auto& hook) noexcept {
    try {
        hook();
    } catch (const std::exception& error) {
        slurm_error("gpuresv: %s", error.what());
    } catch (...) {
        slurm_error("gpuresv: unknown exception");
    }
    return ESPANK_SUCCESS;
}

} // namespace

extern "C" {

// As SPANK_PLUGIN would define them, but in C++ constants need `extern` to be seen.
extern const char plugin_name[] = "gpuresv";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;

int slurm_spank_init(spank_t spank, int /*count*/, char** /*arguments*/) {
    return without_exceptions([&] {
        gpuresv::register_options(spank);
        if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
            gpuresv::forget_inherited_options();
    });
}

int slurm_spank_init_post_opt(spank_t spank, int /*count*/, char** /*arguments*/) {
    return without_exceptions([&] {
        if (spank_context() == S_CTX_REMOTE)
            gpuresv::prepare_step(spank);
        else if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
            gpuresv::mark_terminal(spank);
    });
}

int slurm_spank_task_init(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
    const char* refusal = gpuresv::refusal_to_launch();
    if (!refusal)
        return ESPANK_SUCCESS;
    slurm_error("gpuresv: %s", refusal);
    return -1;
}

int slurm_spank_task_post_fork(spank_t spank, int /*count*/, char** /*arguments*/) {
    return without_exceptions([&] { gpuresv::task_started(spank); });
}

int slurm_spank_task_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
    return without_exceptions(gpuresv::task_ended);
}

int slurm_spank_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
    return without_exceptions(gpuresv::step_ended);
}
}
