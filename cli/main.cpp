// Parses the command line by the table in commands.cpp, and turns failures into messages and exit statuses.
#include "cli/commands.h"
#include "common/api/protocol.h"
#include "common/model/config.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

namespace {

using namespace gpuresv;

void add_option(CLI::App& parser, const CommandOption& option) {
    if (option.value.empty()) {
        parser.add_flag(option.names, option.help);
        return;
    }
    auto* added = parser.add_option(option.names, CLI::callback_t{}, option.help)->type_name(option.value);
    if (option.value.ends_with("..."))
        added->expected(1, -1)->allow_extra_args();
    added->required(!option.names.starts_with('-') && !option.value.starts_with('['));
}

CLI::App* parser_of(CLI::App& top, const Names& words) {
    auto* parser = &top;
    for (const auto& word : words)
        parser = parser->get_subcommand(word);
    return parser;
}

void add_commands(CLI::App& top) {
    for (const auto& command : commands()) {
        auto words = split(command.name, ' ');
        const auto name = words.back();
        words.pop_back();
        auto* parser = parser_of(top, words)->add_subcommand(name, command.summary);
        for (const auto& option : command.options)
            add_option(*parser, option);
        add_option(*parser, {"--json", "", "Print JSON, with times in UTC"});
        parser->footer(command.examples.empty() ? "" : "Examples:\n  " + join(command.examples, "\n  "));
    }
}

// Also for sbatch's options that have another name here.
std::string hint_for(std::string_view word, const Names& known) {
    static const std::map<std::string_view, std::string> own_names{
        {"--account", "--workspace"}, {"--begin", "--start"}, {"--job-name", "--name"}, {"--time", "--duration"}};
    const auto own = own_names.find(word);
    return suggestion(own == own_names.end() ? word : own->second, known);
}

bool has_taken_a_value(const CLI::App& parser) {
    return !parser
                .get_options([](const CLI::Option* option) {
                    return option->nonpositional() && option->get_expected_min() > 0 && option->count() > 0;
                })
                .empty();
}

// Names the first word that was not understood, and what may have been meant.
void refuse_extras(const CLI::App& parser) {
    const auto extras = parser.remaining();
    for (const auto* chosen : parser.get_subcommands())
        refuse_extras(*chosen);
    if (extras.empty())
        return;
    Names known;
    for (const auto* command : parser.get_subcommands({}))
        known.push_back(command->get_name());
    for (const auto* option : parser.get_options())
        known.push_back(option->get_name());
    const auto word = cut(extras.front(), '=').first;
    auto hint = hint_for(word, known);
    if (hint.empty() && !word.starts_with('-') && has_taken_a_value(parser))
        hint = " Put a value with blanks in quotes.";
    const auto examples = hint.empty() && parser.get_parent() ? parser.get_footer() : "";
    throw malformed(fmt::format("{} is not understood.{} See --help.{}", quote(word), hint,
                                examples.empty() ? "" : '\n' + examples));
}

std::string value_of(const CommandOption& option, const std::string& name, const Names& typed) {
    if (option.value.empty()) {
        if (std::count(typed.begin(), typed.end(), "true") != std::ssize(typed))
            throw malformed(name + " takes no value. Give it alone, or leave it out.");
        return "true";
    }
    auto value = join(typed, ",");
    const bool positional = !name.starts_with('-');
    // As after a shell variable that is not set. The option that it swallowed may be --dry-run.
    if (!positional && value.starts_with("--"))
        throw malformed(fmt::format("{} needs a value, not {}.", name, quote(value)));
    // Json would put question marks in, and the user would get another name than they typed.
    if (Json(value).text() != value || (positional && value.empty()))
        throw malformed(name + " is empty, or is not UTF-8.");
    return value;
}

Json arguments_of(const CLI::App& parser, const Command& command) {
    auto arguments = Json::object();
    for (const auto& option : command.options) {
        const std::string name(cut(option.names, ',').first);
        if (const auto& typed = parser.get_option(name)->results(); !typed.empty())
            arguments.set(option.key(), value_of(option, name, typed));
    }
    return arguments;
}

void remark_on_mode(const std::string& mode) {
    if (mode == name_of(Mode::observe))
        fmt::print(stderr, "gpuresv only observes: nothing is really booked, charged, held or stopped.\n");
    if (mode == name_of(Mode::disabled))
        fmt::print(stderr, "gpuresv is turned off: Slurm alone runs the jobs, and bookings are refunded meanwhile.\n");
}

int run(int count, char** words, bool json) {
    CLI::App top("Book GPUs on this Slurm cluster, and see why jobs wait.", "gpuresv");
    top.allow_extras()->require_subcommand(0, 1);
    top.set_version_flag("--version", "gpuresv " PACKAGE_VERSION);
    top.add_flag("--json")->group("");
    top.get_formatter()->column_width(32);
    add_commands(top);
    top.footer("Jobs need no booking: sbatch gives them a lease. 'gpuresv COMMAND --help' has examples.\n"
               "Exit status: 0 done, 1 refused, 2 wrong usage, 3 service unreachable.");
    try {
        top.parse(count, words);
    } catch (const CLI::Success& help_or_version) {
        return top.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
        throw malformed(printable(error.what()) + ". See --help.");
    }
    refuse_extras(top);

    const auto chosen = std::find_if(commands().rbegin(), commands().rend(), [&](const Command& command) {
        return parser_of(top, split(command.name, ' '))->parsed();
    });
    if (chosen == commands().rend() || !chosen->run)
        throw malformed("Name a command.\n" + std::string(trim(top.help())));
    Invocation invocation(arguments_of(*parser_of(top, split(chosen->name, ' ')), *chosen), json);
    chosen->run(invocation);
    if (std::fflush(stdout) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot write the output");
    if (!json)
        remark_on_mode(invocation.client.mode());
    return invocation.exit_status;
}

int report(const Refusal& refusal, bool json) {
    Names lines;
    for (const auto& line : split(refusal.what(), '\n'))
        lines.push_back(printable(line));
    const bool public_code = std::isupper(refusal.code.front()) != 0;
    const auto text = json ? refusal_json(refusal).pretty()
                           : "gpuresv: " + (public_code ? refusal.code + ": " : "") + join(lines, "\n");
    std::fputs((text + '\n').c_str(), json ? stdout : stderr);
    return exit_status_of(refusal);
}

} // namespace

int main(int count, char** words) {
    const bool json = contains(Names(words, words + count), "--json");
    try {
        return run(count, words, json);
    } catch (const Refusal& refusal) {
        return report(refusal, json);
    } catch (const std::exception& error) {
        return report(denied("failed", error.what()), json);
    }
}
