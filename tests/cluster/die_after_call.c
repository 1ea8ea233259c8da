/* Preloaded into gpuresvd: kills it right after each libslurm call that changes something. */
#include <dlfcn.h>
#include <signal.h>

static int call_and_die(const char* name, void* argument) {
    void* (*call)(void*) = (void* (*)(void*))dlsym(RTLD_NEXT, name);
    call(argument);
    return raise(SIGKILL);
}

/* Not after a refused one, such as the update with which every life of the daemon probes the plugin. */
int slurm_update_job(void* description) {
    const int result = ((int (*)(void*))dlsym(RTLD_NEXT, __func__))(description);
    return result == 0 ? raise(SIGKILL) : result;
}

int slurm_create_reservation(void* description) { return call_and_die(__func__, description); }
int slurm_update_reservation(void* description) { return call_and_die(__func__, description); }
int slurm_delete_reservation(void* name) { return call_and_die(__func__, name); }
