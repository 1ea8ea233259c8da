// The manual's references against the code, both ways.
#include "common/base/files.h"
#include "common/config/config_file.h"
#include "common/model/reason.h"
#include "tests/unit/harness.h"

#include <map>
#include <set>

namespace gpuresv::test {
namespace {

struct Row {
    std::string heading;
    // By the title of their column.
    std::map<std::string, std::string> cells;
};

std::string page(const std::string& name) { return read_file(TEST_DATA "/../../../docs/" + name).value(); }

// Those of the tables whose first column has that title.
std::vector<Row> rows_of(const std::string& name, const std::string& first_title) {
    std::vector<Row> rows;
    std::string heading;
    Names titles;
    for (const auto& line : split(page(name), '\n')) {
        const auto cells = split(line, '|');
        if (line.starts_with("## "))
            heading = line.substr(3);
        if (!line.starts_with('|'))
            titles.clear();
        else if (titles.empty())
            titles = cells;
        else if (trim(titles[0]) == first_title && trim(cells[0]) != "---") {
            auto& row = rows.emplace_back(Row{heading});
            for (std::size_t column = 0; column < cells.size(); ++column)
                row.cells[std::string(trim(titles.at(column)))] = trim(cells[column]);
        }
    }
    return rows;
}

Names in_code_type(const std::string& cell) {
    const auto parts = split(' ' + cell, '`');
    Names words;
    for (std::size_t index = 1; index < parts.size(); index += 2)
        words.push_back(parts[index]);
    return words;
}

std::string sorted(const Names& names) {
    const std::set<std::string> distinct(names.begin(), names.end());
    return join({distinct.begin(), distinct.end()});
}

TEST(every_reason_is_listed_with_its_type_and_whether_it_is_notified) {
    Names listed;
    for (const auto& [heading, cells] : rows_of("reasons.md", "Code")) {
        for (const auto& name : in_code_type(cells.at("Code"))) {
            trying(name);
            listed.push_back(name);
            const auto code = code_named(name);
            EXPECT_EQ(std::string(type_of(code)), cells.contains("Type") ? cells.at("Type") : "Warning");
            EXPECT_EQ(is_notified(code),
                      cells.contains("To `notify_command`") && cells.at("To `notify_command`") == "yes");
        }
    }
    Names all;
    for (int code = 0; code <= static_cast<int>(Code::NoShow); ++code)
        all.emplace_back(name_of(static_cast<Code>(code)));
    EXPECT_EQ(sorted(listed), sorted(all));
}

// The least that opens the table which a heading describes.
std::string table_under(const std::string& heading) {
    const auto name = in_code_type(heading);
    return name.empty() ? "" : name[0] + (name[0] == "[app]" ? "\nurl = 'https://a'\nkey_file = '/k'\n" : "\n");
}

Config settings_from(const std::string& text) { return parse_config(text, "gpuresv.toml"); }

TEST(every_setting_is_listed) {
    std::map<std::string, Names> listed;
    for (const auto& [heading, cells] : rows_of("configuration.md", "Key")) {
        for (const auto& key : in_code_type(cells.at("Key")))
            listed[table_under(heading)].push_back(key);
        if (const auto table = table_under(heading); !table.empty())
            listed[""].push_back(table.substr(1, table.find_first_of(".]") - 1));
    }
    for (const auto& entry : listed) {
        trying(entry.first);
        const auto error = ERROR_OF(settings_from(entry.first + "zzzzzzzz = 1"));
        const std::string_view lead = "The keys here are ";
        Names known;
        for (const auto& key : split(cut(error.substr(error.find(lead) + lead.size()), '.').first, ','))
            known.emplace_back(trim(key));
        EXPECT_EQ(sorted(entry.second), sorted(known));
    }
}

TEST(writing_a_listed_default_changes_nothing) {
    int checked = 0;
    for (const auto& [heading, cells] : rows_of("configuration.md", "Key")) {
        const auto& text = cells.at("Default");
        const auto values = parse_number<int>(text) ? Names{text}
                            : text.starts_with('`') ? in_code_type(text)
                                                    : Names{};
        const auto keys = in_code_type(cells.at("Key"));
        for (std::size_t index = 0; index < keys.size() && !values.empty(); ++index, ++checked) {
            const auto line = keys[index] + " = " + values.at(values.size() == 1 ? 0 : index);
            trying(line);
            EXPECT(settings_from(table_under(heading) + line) == settings_from(table_under(heading)));
        }
    }
    EXPECT(checked >= 35);
    EXPECT(settings_from("[class.a]\nrate = 2") != settings_from("[class.a]"));
}

TEST(the_sample_file_is_valid) {
    const auto text = page("configuration.md");
    const std::string_view fence = "```toml\n";
    const auto config =
        settings_from(std::string(cut(std::string_view(text).substr(text.find(fence) + fence.size()), '`').first));
    EXPECT_EQ(config.workspace_of(""), "general");
}

} // namespace
} // namespace gpuresv::test
