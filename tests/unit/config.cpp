// gpuresv.toml, as people write it and editors save it.
#include "common/config/config_file.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

constexpr auto sample = R"(# Réglages
timezone = "Europe/Paris"
grace = "90s"
queue_order = "fairshare"
overstay_rate = 1.5
support_contact = "Zoë <aide@example.org>"
default_workspace = "équipe"

[class.large]
rate = 2.5
off_peak = [{ days = ["Sat", "sunday"], multiplier = 0.25 }, { hours = "22:00-6:00", multiplier = 0.5 }]

[workspace."équipe"]
members = [
    "alice",
    "rené",
]
member_budget = 100
pool_budget = 1_000.5
budget_period = "monthly"
guaranteed_gpus = { medium = 2 }
valid_from = 2027-01-05
valid_until = "2027-03-20"
)";

Config parsed(const std::string& text) { return parse_config(text, "/etc/gpuresv.toml"); }

std::string with_line_ends(const std::string& end) {
    std::string text;
    for (const char letter : std::string(sample))
        text += letter == '\n' ? end : std::string(1, letter);
    return text;
}

TEST(reads_the_file_however_it_was_saved) {
    for (const auto& text : {std::string(sample), with_line_ends("\r\n"), "\xef\xbb\xbf" + with_line_ends("\r\n"),
                             with_line_ends(" \t\n\n"), std::string(trim(sample))}) {
        trying(text);
        const auto config = parsed(text);
        EXPECT_EQ(config.grace, 90s);
        EXPECT(config.queue_order == QueueOrder::fairshare);
        EXPECT_EQ(config.overstay_rate, 1500);
        EXPECT_EQ(config.ask_staff(), "ask Zoë <aide@example.org>");
        const auto large = config.gpu_class("large");
        EXPECT_EQ(large.rate, 2500);
        EXPECT_EQ(large.off_peak.at(0).days, 0b1100000U);
        EXPECT_EQ(large.off_peak.at(1).hours, 0xc0003fU);
        const auto& team = config.workspaces.at(0);
        EXPECT_EQ(config.workspace_of(""), "équipe");
        EXPECT_EQ(join(team.members), "alice, rené");
        EXPECT_EQ(team.member_budget, to_su(100));
        EXPECT_EQ(team.pool_budget, to_su(1000.5));
        EXPECT_EQ(team.period, BudgetPeriod::monthly);
        EXPECT_EQ(gpus_text(team.guaranteed_gpus), "2 medium GPUs");
        EXPECT_EQ(config.zone.text(team.valid), "2027-01-05 00:00 CET to 2027-03-21 00:00 CET");
    }
}

TEST(without_a_file_everyone_shares_one_workspace) {
    const auto config = load_config(TEST_DATA "/absent.toml", {});
    EXPECT_EQ(config.workspace_of("anything"), "default");
    EXPECT(config.workspace("default")->open_to_all && !config.workspace("default")->member_budget);
    EXPECT_EQ(config.gpu_class("medium").rate, milli_one);
    EXPECT(config.gpu_class("a100_3g.20gb").explicit_only && !config.gpu_class("a100").explicit_only);
}

TEST(an_account_finds_its_workspace_in_any_case) {
    const auto config = parsed("[workspace.CSE151B]");
    EXPECT_EQ(config.workspace_of("cse151b"), "CSE151B");
    EXPECT(!config.workspace(config.workspace_of("other")));
}

// The fault is in the last line of each.
TEST(refuses_with_file_line_and_cause) {
    const std::vector<std::pair<std::string, std::string>> rows{
        {"graec = '1m'", "unknown key 'graec'. Did you mean 'grace'?"},
        {"[workspace.lab]\nmember = ['a']", "Did you mean 'members'?"},
        {"[workspace.lab]\ngrace = '1m'", "unknown key 'grace'"},
        {"[workspaces.lab]", "Did you mean 'workspace'?"},
        {"[class.a]\noff_peak = [{ hour = '1-2', multiplier = 1 }]", "unknown key 'hour'"},
        {"grace = 60", "grace: expected a duration in quotes"},
        {"grace = '60'", "with its unit"},
        {"notice = '0:15'", "with its unit"},
        {"grace = 'soon'", "'soon' is not a duration"},
        {"default_runtime = '0s'", "at least 1s"},
        {"leases = 'false'", "true or false"},
        {"headroom_percent = 101", "from 0 to 100"},
        {"headroom_percent = 2.5", "whole number"},
        {"port = 4294974117", "from 1 to 65535"},
        {"overstay_rate = true", "expected a number"},
        {"overstay_rate = nan", "expected a number"},
        {"overstay_rate = '1,5'", "without quotes"},
        {"overstay_rate = 0.0005", "three decimal places"},
        {"queue_order = 'lifo'", "fifo, fairshare"},
        {"partitions = 'gpu'", "expected a list"},
        {"partitions = ['gpu,debug']", "'gpu,debug' is not one name"},
        {"[workspace.lab]\nmembers = ['alice, bob']", "'alice, bob' is not one name"},
        {"[workspace.lab]\nmanagers = ['maria ']", "'maria ' is not one name"},
        {"timezone = 'Pacific'", "not a time zone"},
        {"timezone = '../../etc/passwd'", "not a time zone"},
        {"default_workspace = 'lab'", "there is no [workspace.lab]"},
        {"[workspace.Lab]\n[workspace.lab]", "differs only in case"},
        {"[workspace.'../x']", "no '/'"},
        {"[workspace.lab]\nmember_budget = -1", "from 0 to"},
        {"[workspace.lab]\nvalid_until = '01/02/2027'", "as in 2027-01-05"},
        {"[workspace.lab]\nvalid_from = 2027-02-01\nvalid_until = 2027-01-01", "before valid_from"},
        {"[class.a]\noff_peak = [{ hours = '22:30-6', multiplier = 1 }]", "whole hours"},
        {"[class.a]\noff_peak = [{ days = ['mon-fri'], multiplier = 1 }]", "'mon-fri' is not a day"},
        {"[web]\nurl = 'http://gpus.example.org'", "Only localhost may have http"},
        {"[web]\nurl = 'http://localhost.example.org'", "Only localhost may have http"},
        {"[web]\ncertificate = 'cert.pem'", "whole path"},
        {"web = { certificate = '/cert.pem' }", "go together"},
        {"[web]\ncertficate = '/cert.pem'", "Did you mean 'certificate'?"},
        {"app = { url = 'https://app' }", "both url and key_file"},
        {"[app]\nurl = 'http://app.example.org'", "Only localhost may have http"},
        {"[app]\nurl = 'http://localhost:80@app.example.org'", "Only localhost may have http"},
        {"[app]\nkey_file = 'app.key'", "whole path"},
        {"app = { url = 'https://app', key_file = '/key' }\n[workspace.lab]", "are the app's"},
        {"leases = true\nleases = false", "redefine"},
        {"support_contact = 'Zo\xeb and others'", "utf-8"},
    };
    for (const auto& row : rows) {
        trying(row.first);
        const auto line = 2 + std::count(row.first.begin(), row.first.end(), '\n');
        EXPECT_HAS(ERROR_OF(parsed("\r\n" + row.first + '\n')), "/etc/gpuresv.toml:" + std::to_string(line) + ": ",
                   row.second);
    }
}

TEST(the_default_ports_move_past_those_of_slurm) {
    const std::vector<std::tuple<TakenPorts, std::string, int, int>> rows{
        {{{"", 6817, 6820}}, "", 6821, 6822},
        {{{"", 6820, 6829}}, "", 6830, 6831},
        {{{"", 6817, 6821}}, "", 6822, 6823},
        {{{"", 6822, 6830}}, "", 6821, 6831},
        {{{"", 6817, 6821}}, "port = 7000", 7000, 6822},
        {{{"", 6832, 6832}, {"", 6830, 6830}, {"", 6820, 6829}}, "", 6831, 6833},
        {{{"", 6000, 65535}, {"", 1024, 1024}}, "", 1025, 1026}};
    for (const auto& [taken, text, port, tls_port] : rows) {
        const auto config = parse_config(text, "gpuresv.toml", taken);
        EXPECT_EQ(config.port, port);
        EXPECT_EQ(config.web.tls_port, tls_port);
    }
    EXPECT_HAS(ERROR_OF(parse_config("", "gpuresv.toml", {{"", 1024, 65535}})), "leaves no port");
}

std::string repeated(const std::string& piece, int times) {
    std::string text;
    while (times-- > 0)
        text += piece;
    return text;
}

TEST(refuses_what_is_too_deep_or_too_large) {
    const auto key = repeated("a.", 100'000) + 'a';
    const std::vector<std::pair<std::string, std::string>> rows{
        {key + " = 1", ":1: there are more than 16 parts in one dotted key"},
        {"\n[" + key + ']', ":2: there are more than 16 parts"},
        {"[[" + key + "]]", "16 parts"},
        {"a = { " + key + " = 1 }", "16 parts"},
        {repeated(R"("=" . ',' . "\"#" . )", 10'000) + "a = 1", "16 parts"},
        // None of these strings and comments hides what follows it.
        {R"(a = { b = '\', )" + key + " = 1 }", "16 parts"},
        {R"(a = { b = "\\", c = "", )" + key + " = 1 }", "16 parts"},
        {R"(a = { b = """x"""", c = '''x''''', )" + key + " = 1 }", "16 parts"},
        {"# '''\n" + key + " = 1", "16 parts"},
        {"a = " + repeated("[\n", 100'000), ":17: there are more than 16 brackets inside each other"},
        {"a = " + repeated("{ b = [']}', ", 10'000), "16 brackets"},
        {repeated("[[a]]\n", 60'000), "more than 100000 dots and opening brackets"},
        {repeated(std::string(1023, '#') + '\n', 8193), ": the file is larger than 8 MiB"}};
    for (const auto& row : rows) {
        trying(row.first.substr(0, 40));
        EXPECT_HAS(ERROR_OF(parsed(row.first)), "/etc/gpuresv.toml:", row.second);
    }
    EXPECT_HAS(ERROR_OF(load_mode("/dev/zero")), "larger than 8 MiB");
}

TEST(dots_and_brackets_in_strings_and_comments_do_not_count) {
    const auto noise = repeated(".[{", 50);
    for (const std::string quotes : {"'", "\"", "'''", R"(""")"}) {
        const auto text = std::string("# ").append(noise).append("\nsupport_contact = ").append(quotes);
        EXPECT_EQ(parsed(std::string(text).append(noise).append(quotes)).support_contact, noise);
    }
}

TEST(ten_thousand_accounts_are_within_the_limits) {
    std::string text;
    for (int number = 0; number < 10'000; ++number)
        text.append("[workspace.lab")
            .append(std::to_string(number))
            .append("]\naccounts = ['a']\nmanagers = ['b']\npool_budget = 0.5\nguaranteed_gpus = { medium = 1 }\n");
    EXPECT_EQ(parsed(text).workspaces.size(), 10'000U);
}

TEST(a_job_belongs_to_the_nearest_account_that_has_a_workspace) {
    const auto config =
        parse_config("default_workspace = 'open'\n[workspace.open]\n[workspace.Physics]\n[workspace.lasers]", "");
    EXPECT_EQ(config.workspace_of("", "optics,physics"), "Physics");
    EXPECT_EQ(config.workspace_of("optics", "optics,physics"), "Physics");
    EXPECT_EQ(config.workspace_of("", "lasers,optics,physics"), "lasers");
    EXPECT_EQ(config.workspace_of("", "biology"), "open");
    EXPECT_EQ(config.workspace_of("biology", "biology"), "biology");
    EXPECT_EQ(Config{}.workspace_of("optics", "optics,physics"), "default");
}

} // namespace
} // namespace gpuresv::test
