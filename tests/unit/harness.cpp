// The runner, and the only file that needs Check's and RapidCheck's headers.
#include "tests/unit/harness.h"

#include <check.h>
#include <cstdlib>
#include <ctime>
#include <map>
#include <rapidcheck.h>
#include <sstream>

// Check's older name for ck_abort_msg.
#undef fail

namespace gpuresv::test {
namespace {

constexpr std::uint64_t fixed_seed = 20270105;
// Check drops a test whose message is longer than 4 kB.
constexpr std::size_t longest_message = 3000;

struct Test {
    TTest description;
    void (*body)();
};

std::vector<Test>& tests() {
    static std::vector<Test> all;
    return all;
}

struct Silence : rc::detail::TestListener {
    void onTestCaseFinished(const rc::detail::CaseDescription&) override {}
    void onShrinkTried(const rc::detail::CaseDescription&, bool) override {}
    void onTestFinished(const rc::detail::TestMetadata&, const rc::detail::TestResult&) override {}
};

std::string current_row;

void run_test(int index) {
    std::string problem;
    try {
        tests()[static_cast<std::size_t>(index)].body();
        return;
    } catch (const std::exception& error) {
        problem = error.what();
    }
    const auto& where = tests()[static_cast<std::size_t>(index)].description;
    _mark_point(where.file, where.line);
    _ck_assert_failed(where.file, where.line, "", "%s%s", current_row.c_str(),
                      problem.substr(0, longest_message).c_str());
}

int run_all() {
    auto* suite = suite_create("gpuresv");
    std::map<std::string, TCase*> cases;
    int index = 0;
    for (const auto& test : tests()) {
        const auto file = split(test.description.file, '/').back();
        const auto [found, is_new] = cases.try_emplace(std::string(cut(file, '.').first));
        if (is_new) {
            found->second = tcase_create(found->first.c_str());
            tcase_set_timeout(found->second, 120);
            suite_add_tcase(suite, found->second);
        }
        tcase_add_loop_test(found->second, &test.description, index, index + 1);
        ++index;
    }
    auto* runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

} // namespace

bool list_test(const char* name, void (*body)(), const char* file, int line) noexcept {
    tests().push_back({{name, run_test, file, line}, body});
    return true;
}

// GPURESV_TEST_SEED tries other inputs.
void check_property(int times, void (*body)()) {
    const auto seed = parse_number<std::uint64_t>(text_of(std::getenv("GPURESV_TEST_SEED"))).value_or(fixed_seed);
    Silence silence;
    const std::unordered_map<std::string, rc::detail::Reproduce> no_replays;
    const auto result =
        rc::detail::checkTestable([body] { body(); }, rc::detail::TestMetadata{},
                                  rc::detail::TestParams{.seed = seed, .maxSuccess = times}, silence, no_replays);
    if (result.is<rc::detail::SuccessResult>())
        return;
    current_row.clear();
    if (rc::detail::FailureResult failure; result.match(failure))
        throw std::logic_error(failure.description);
    std::ostringstream message;
    rc::detail::printResultMessage(result, message);
    throw std::logic_error(message.str());
}

int pick(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

std::string text_from(const Names& pieces, int most) {
    std::string text;
    for (int left = pick(0, most); left > 0; --left)
        text += one_of(pieces);
    return text;
}

void trying(const std::string& row) { current_row = '[' + printable(row.substr(0, 600)) + "] "; }

void fail(const std::string& message, int line) {
    throw std::logic_error(std::exchange(current_row, {}) + "line " + std::to_string(line) + ": " + message);
}

void expect_no_stall(const std::function<void()>& work, int line) {
    // Check's own setting for slow builds.
    const char* slowdown = std::getenv("CK_TIMEOUT_MULTIPLIER");
    const auto before = std::clock();
    work();
    if (std::clock() - before >= CLOCKS_PER_SEC / 2 * parse_number<int>(slowdown ? slowdown : "").value_or(1))
        fail("it stalls", line);
}

void expect(bool holds, const char* expression, int line) {
    if (!holds)
        fail(std::string("not true: ") + expression, line);
}

void expect_parts(const std::string& text, const Names& parts, int line) {
    for (const auto& part : parts)
        if (text.find(part) == std::string::npos)
            fail(shown(text) + " lacks " + shown(part), line);
}

} // namespace gpuresv::test

int main() { return gpuresv::test::run_all(); }
