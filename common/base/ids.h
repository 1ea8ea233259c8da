// Identifiers that cannot be mixed up with each other.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuresv {

enum class Uid : std::uint32_t {};
enum class ReservationId : std::int64_t { none = 0 };
enum class RunId : std::int64_t { none = 0 };

constexpr std::uint32_t format_as(Uid id) { return static_cast<std::uint32_t>(id); }
constexpr std::int64_t format_as(ReservationId id) { return static_cast<std::int64_t>(id); }
constexpr std::int64_t format_as(RunId id) { return static_cast<std::int64_t>(id); }

// A job as users name it: "12", or "12_5" for a task of an array.
struct JobId {
    std::uint32_t number = 0;
    std::optional<std::uint32_t> task;

    std::string text() const;
    static std::optional<JobId> parse(std::string_view text);
    auto operator<=>(const JobId&) const = default;

    static void fields(auto& self, auto&& field) {
        field("number", self.number);
        field("task", self.task);
    }
};

} // namespace gpuresv
