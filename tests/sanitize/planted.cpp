// Linked into every sanitized program and plugin. With PLANTED_FAULT=PROCESS:FAULT it commits that fault when it is
// loaded in that process, to show that a report from there fails the run.
#include <climits>
#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <string>
#include <sys/prctl.h>
#include <thread>
#include <vector>

namespace {

volatile int number = INT_MAX;

// Not argv[0], which slurmstepd overwrites. Debian's names end in -wlm.
std::string program() {
    const auto name = std::filesystem::read_symlink("/proc/self/exe").filename().string();
    return name.substr(0, name.find('-'));
}

bool is_planted(const char* fault) {
    const char* wanted = std::getenv("PLANTED_FAULT");
    return wanted && wanted == program() + ':' + fault;
}

// Beside ASan, g++'s UBSan sets ASan's log_path and not its own, and would report on standard error.
void direct_reports() {
    const char* path = std::getenv("UBSAN_REPORTS");
    if (void* library = dlopen("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD); library && path)
        reinterpret_cast<void (*)(const char*)>(dlsym(library, "__sanitizer_set_report_path"))(
            (path + ('.' + program())).c_str());
}

[[gnu::constructor]] void commit_planted_fault() {
    direct_reports();
    if (is_planted("heap-buffer-overflow"))
        number = *std::vector<int>(1).end();
    if (is_planted("integer overflow"))
        number = number + 1;
    if (is_planted("race")) {
        const std::jthread other([] { number = 1; });
        // TSan can miss two writes that come at the very same moment.
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        number = 2;
    }
}

} // namespace

// LeakSanitizer cannot inspect a process that has changed its user, as `gpuresv admin disable` does.
extern "C" int __lsan_is_turned_off() { // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
    return prctl(PR_GET_DUMPABLE) != 1;
}
