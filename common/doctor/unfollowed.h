// The settings of Slurm's that bear on who starts where, and that GPU jobs do not follow. They break no promise about
// bookings, so the doctor only names them.
#pragma once

#include "common/base/text.h"

namespace gpuresv {

struct Note {
    std::string setting;
    std::string effect;

    static void fields(auto& self, auto&& field) {
        field("setting", self.setting);
        field("effect", self.effect);
    }
};

// `in_use` has the names of settings and flags, and the words of their lists, as slurm.conf spells them in any case.
std::vector<Note> notes_on(const Names& in_use);

} // namespace gpuresv
