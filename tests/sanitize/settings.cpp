// Linked into every sanitized program and plugin, for what the sanitizers' options cannot say.
#include "program.h"

#include <cstdlib>
#include <dlfcn.h>
#include <sys/prctl.h>

namespace {

// Beside ASan, g++'s UBSan sets ASan's log_path and not its own, and would report on standard error.
// The priority puts it before a planted fault.
[[gnu::constructor(1000)]] void direct_reports() {
    const char* path = std::getenv("UBSAN_REPORTS");
    if (void* library = dlopen("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD); library && path)
        reinterpret_cast<void (*)(const char*)>(dlsym(library, "__sanitizer_set_report_path"))(
            (path + ('.' + program())).c_str());
}

} // namespace

// LeakSanitizer cannot inspect a process that has changed its user, as `gpuresv admin disable` does.
extern "C" int __lsan_is_turned_off() { // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
    return prctl(PR_GET_DUMPABLE) != 1;
}
