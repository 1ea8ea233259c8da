#include "gpuresvd/loop/assessor.h"

#include "common/slurm/job_calls.h"
#include "common/slurm/library.h"

#include <cstring>

namespace gpuresv {
namespace {

// slurmctld holds its locks through a call, so each is kept short.
constexpr std::size_t most_in_a_call = 250;

} // namespace

// Any of the jobs can carry the order. If that one has gone, they are all asked about again in the next pass.
bool Assessor::ask(std::span<const Order::Question> questions) {
    const auto carrier = questions.back().record;
    try {
        slurm::send_order({carrier, {}}, carrier,
                          {.kind = Order::Kind::assess, .questions = {questions.begin(), questions.end()}});
    } catch (const slurm::Error& error) {
        if (slurm::is_silence(error))
            throw;
    }
    bool answered = false;
    while (const auto datagram = receive_datagram(socket_, most_in_a_call * sizeof(Assessment))) {
        answered = true;
        for (std::size_t at = 0; at + sizeof(Assessment) <= datagram->text.size(); at += sizeof(Assessment)) {
            Assessment answer{};
            std::memcpy(&answer, datagram->text.data() + at, sizeof answer);
            assessing_.on_answer(answer.record, {answer.priority, answer.factors,
                                                 answer.limit == 0 ? "" : slurm::reason_word(answer.limit)});
        }
    }
    return answered;
}

std::shared_ptr<const Assessments> Assessor::assess(const Observation& seen) {
    using Clock = slurm::Assessing::Clock;
    const auto questions = assessing_.questions(seen, current_time(), Clock::now());
    // A plugin of an earlier version never answers, and must not be sent the whole queue in every pass.
    int unanswered = 0;
    for (std::size_t first = 0; first < questions.size() && unanswered < 2; first += most_in_a_call)
        unanswered +=
            ask(std::span(questions).subspan(first, std::min(most_in_a_call, questions.size() - first))) ? 0 : 1;
    assessing_.on_all_answered(Clock::now());
    return assessing_.assessments();
}

} // namespace gpuresv
