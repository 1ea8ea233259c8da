#!/usr/bin/env bats
# The man pages, against what the programs offer.
# shellcheck disable=SC2154 # helpers.bash sets `built`.

load helpers

page() { MANWIDTH=100 man --warnings --no-hyphenation --no-justification -l "$built/../../man/$1"; }

@test "the man pages format cleanly, and hold every command, option and setting" {
    for name in gpuresv.1 gpuresv.toml.5 spank_gpuresv.7 gpuresvd.8; do
        equal "$(page $name 2>&1 >/dev/null)" ''
        page $name >text && mv text $name
        lacks "$(<$name)" '`|\| --- \|'
    done

    file_has gpuresv.1 'gpuresv admin backup' 'gpuresv maintenance add' 'Exit status: 0 done'
    for command in $(gpuresv --help | sed -nE '/^Subcommands:/,/^$/s/^  ([a-z]+) .*/\1/p'); do
        mapfile -t options < <(gpuresv "$command" --help | grep -oE -- '--[a-z-]+' | grep -vx -- --help)
        has "$(sed -nE "/^   gpuresv $command\$/,/^   gpuresv /p" gpuresv.1)" "${options[@]:?}"
    done

    mapfile -t options < <(sbatch --help | grep -oE -- '--gpuresv-[a-z-]+')
    file_has spank_gpuresv.7 "${options[@]:?}"
    mapfile -t variables < <(alice srun --gres=gpu:1 -t 1 env -u GPURESV_URL -u GPURESV_BUILD | grep -oE '^GPURESV_[A-Z_]+')
    file_has spank_gpuresv.7 "${variables[@]:?}"

    file_has gpuresvd.8 --check
    file_has gpuresv.toml.5 'grace\s+The time from SIGTERM to the forced end. Default: "60s"'
}
