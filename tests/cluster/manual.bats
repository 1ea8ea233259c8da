#!/usr/bin/env bats
# The guides' examples run, and the guides and the completion know every command. tests/unit has the references.
# shellcheck disable=SC2016 # The backticks are Markdown.

load helpers
load guides
load rollout

top=$BATS_TEST_DIRNAME/../..

# commands [WORD...]: every command below these words.
commands() {
    local name
    for name in $(gpuresv "$@" --help | sed -nE '/^Subcommands:/,/^$/s/^  ([a-z-]+) .*/\1/p'); do
        echo "${*:+$* }$name" && commands "$@" "$name"
    done
}

# shellcheck disable=SC2086 # A command is several words.
options_of() { gpuresv $1 --help | sed '/^Examples:/,$d' | grep -E '^  -' | cut -c -32 | grep -oE -- '--[a-z-]+' | sort; }

@test "the user's guide's examples run, and its times and durations are understood" {
    configure <<<$'[workspace.default]\n[workspace.cse151b]\nmanagers = ["alice"]'
    script train.sh <<<'sleep 900'
    start bob --gres=gpu:large:2 -t 60
    waiting=$(submit alice --gres=gpu:large:1 -t 5)
    await_reason "$waiting" ^OnDemandLeaseDenied
    mapfile -t sections < <(awk '/^## / { title = substr($0, 4) } /^```./ { print title }' "$top/docs/users.md" | uniq)
    for section in "${sections[@]:?}"; do examples "$top/docs/users.md" "$section"; done | sed "s/4711/$waiting/" >guide.sh
    alice bash -e guide.sh >printed
    file_has printed "$waiting \(OnDemandLeaseDenied" "Made booking [0-9]+ 'thesis'" 'Submitted batch job.*Submitted batch job'
    file_has gpus.ics BEGIN:VEVENT
    between "$(gpuresv list --workspace cse151b --json | jq length)" 9 11

    forms() { grep "^| $1 |" "$top/docs/users.md" | grep -oE '`[^`]+`' | tr -d '`' | sed "s/^2027-01-05/$(date -d '2 days' +%F)/"; }
    mapfile -t times < <(forms Times)
    for form in "${times[@]:?}"; do alice gpuresv avail --start "$form" --days 1 >/dev/null; done
    mapfile -t durations < <(forms Durations)
    for form in "${durations[@]:?}"; do alice gpuresv avail --class medium --duration "$form" >/dev/null; done
}

@test "the user's guide's job scripts save before a stop, and go on afterwards" {
    configure <<<'grace = "10s"'
    script simulate <<<'if [[ -e $1/state ]]; then touch resumed; else touch "$1/state" simulating; fi; exec sleep 900'
    booking=$(book alice 3 now 2h)
    examples "$top/docs/users.md" 'Save your work before a stop' | alice bash -e
    /usr/bin/python3 -m py_compile submit.py
    eventually eval 'test -e simulating && file_has slurm-1.out "starting at step 0" && file_has slurm-3.out "starting at step 0"'
    alice gpuresv cancel "$booking"
    eventually 60 test -e resumed
    for name in slurm-1.out slurm-3.out; do
        eventually 60 file_has $name 'saved step.*starting at step'
        equal "$(sed -n 's/^starting at step //p' $name | xargs)" "0 $(sed -n 's/^saved step //p' $name)"
    done
}

@test "the administrator's guide's examples run" {
    # tests/install follows the other sections, with systemd and apt.
    systemctl() { if [[ $1 == reload ]]; then sandbox-ctl reload gpuresvd; else sandbox-ctl start gpuresvd; fi; }
    follow() { examples "$top/docs/administration.md" "$1" >guide.sh && bash -e guide.sh; }
    export -f systemctl
    sandbox-ctl stop gpuresvd && unplug
    follow 'Try it first'
    mode_is observe
    job=$(start alice -G1 -t 5)
    has "$(gpuresv admin report)" '^Of 1 job since' "$(sed -nE 's/^ +[0-9]+  (would|have) .*/&/p' "$top/docs/administration.md" | cut -c 11- | paste -sd '\t' | sed 's/\t/.*/g')"

    plug_in
    refused 1 "$(sed -n '/^\$ gpuresv doctor$/{n;p}' "$top/docs/administration.md")" follow 'Check it'
    follow Enforce
    eventually mode_is enforce
    has "$(follow Maintenance)" 'Would create .* on g\[1-2\]'
    has "$(follow 'Back up')" Wrote Restored
    has "$(follow 'Back out')" 'is disabled' 'is enabled'
    eventually eval 'has "$(job "$job" admin_comment)" grant'
    undisturbed "$job"
}

@test "the guides name every command and fault, and no command or option that there is not" {
    mapfile -t all < <(commands)
    guides=$(cat "$top"/docs/{users,administration}.md)
    for command in "${all[@]:?}"; do has "$guides" "gpuresv $command\b"; done

    checked=0
    while read -r line; do
        command=$(printf '%s\n' "${all[@]}" | awk -v line="${line#gpuresv } " 'index(line, $0 " ") == 1' | tail -n 1)
        has "$command" . || { echo "no such command: $line" && false; }
        equal "$line: $(grep -oE -- '--[a-z-]+' <<<"$line" | grep -vxFf <(options_of "$command"))" "$line: "
        checked=$((checked + 1))
    done < <(cat "$top"/README.md "$top"/docs/*.md | sed -e :join -e '/\\$/ { N; s/\\\n//; b join }' |
        awk '/^```/ { code = !code && /sh|console/ } code && sub(/^(\$ )?gpuresv /, "`gpuresv ") { sub(/ *[#|>].*/, ""); $0 = $0 "`" } 1' |
        grep -oE '`gpuresv [a-z][^`]*`' | tr -d '`' | sort -u)
    between "$checked" "${#all[@]}" 999

    equal "$(sed -n '/^| Fault |/,/^$/p' "$top/docs/administration.md" | cut -d '|' -f 2 | grep -oE '`[a-z_]+`' | tr -d '`' | sort)" \
        "$(cat "$top"/{common/doctor/diagnosis,cli/doctor}.cpp | tr -d ' \n' | grep -oE '(add\(|check_file\(|faults.push_back\(\{)"[a-z_]+' | cut -d '"' -f 2 | sort -u)"
}

@test "the completion offers every command and option, and the cluster's own names" {
    # shellcheck source=/dev/null
    source "$top/contrib/gpuresv.bash"
    # offers WORDS: the last one is being typed.
    offers() {
        read -ra COMP_WORDS <<<"gpuresv $1"
        [[ $1 != *' ' && $1 ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _gpuresv && printf '%s\n' "${COMPREPLY[@]}" | sort
    }
    mapfile -t all < <(commands)
    for command in "${all[@]:?}"; do
        has "$(offers "${command%"${command##* }"}")" "\b${command##* }\b"
        equal "$(offers "$command --")" "$(options_of "$command")"
    done
    book root 1 now+1hour 1h --name thesis
    equal "$(offers 'book --class ' | xargs) $(offers 'cancel th')" 'large medium thesis'
}
