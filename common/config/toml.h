// Reads TOML strictly: every error names the file, the line and the key, and no key goes unread.
#pragma once

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/su.h"

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <toml++/toml.h>

namespace gpuresv {

// Refuses a text that would overflow toml++'s stack or keep it busy for long, before toml++ sees it.
inline constexpr std::size_t longest_toml = 8 << 20;

// Throws std::runtime_error that begins with `path`.
void require_within_limits(std::string_view text, const std::string& path);

class TomlSection {
public:
    explicit TomlSection(const toml::table& table) : table_(table) {}

    // Calls `use` if the key is there. What it throws is reported at the key's line.
    void with(const std::string& key, const std::function<void(const toml::node&)>& use);

    // Each leaves `target` alone if the key is absent.
    void read(const std::string& key, std::string& target);
    void read(const std::string& key, bool& target);
    void read(const std::string& key, Names& target);
    void read(const std::string& key, Duration& target, Duration least);
    void read(const std::string& key, int& target, int least, int most);
    void read(const std::string& key, std::optional<int>& target);
    void read(const std::string& key, std::optional<Su>& target);
    void read_milli(const std::string& key, Milli& target);
    std::optional<std::size_t> choice(const std::string& key, const Names& choices);

    // Reads each table under `key`, as in [class.NAME].
    void each(const std::string& key, const std::function<void(const std::string&, TomlSection&)>& use);

    // Refuses the keys that nothing asked for.
    void finish() const;

    static std::string text(const toml::node& node);
    static Names texts(const toml::node& node);
    static Names names(const toml::node& node);
    static int whole_number(const toml::node& node, int least, int most);
    static const toml::table& table(const toml::node& node);

private:
    const toml::table& table_;
    Names known_;
};

struct ConfigError : std::runtime_error {
    ConfigError(const toml::source_region& where, std::string_view problem);
};

} // namespace gpuresv
