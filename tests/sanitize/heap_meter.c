/* Preloaded into slurmctld: keeps the number of bytes that are allocated in the file `heap`. xmalloc is malloc too. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void* measure(void* unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;; usleep(200000)) {
        const struct mallinfo2 heap = mallinfo2();
        const int file = open("/run/sandbox/work/heap", O_WRONLY);
        dprintf(file, "%20zu\n", heap.uordblks + heap.hblkhd);
        close(file);
    }
    return unused;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, measure, NULL);
}

#ifdef PLANT_LEAK
/* As if the plugin never called xfree. */
void slurm_xfree(void** pointer) {
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "job_submit_gpuresv"))
        *pointer = NULL;
    ((void (*)(void**))dlsym(RTLD_NEXT, __func__))(pointer);
}
#endif
