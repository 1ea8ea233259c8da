#!/usr/bin/env bats
# The life of an installation, in order. from-packages runs it on a system that it throws away.

load helpers
load guides

setup_file() {
    [[ -d /srv/rebuilt ]] || { echo 'Run tests/install/from-packages.' && return 1; }
    install -d -m 1777 /srv/work
}

setup() { cd /srv/work || return; }

teardown() {
    [[ -z ${BATS_TEST_COMPLETED:-} ]] || return 0
    squeue --states=all
    journalctl --no-pager --lines 15 --unit gpuresvd
}

# follow SECTION [DIR]: the console blocks build the packages, which are there already.
follow() {
    local commands
    commands=$(examples "$BATS_TEST_DIRNAME/administration.md" "$1" console) && (cd "${2:-.}" && bash -exc "$commands" </dev/null)
}

version() { dpkg-query -W -f '${Version}' "$1"; }
installed() { equal "$(dpkg-query -W -f '${db:Status-Status} ' gpuresv-{controller,client,node})" 'installed installed installed '; }
owner_of() { ps -o user= -p "$(systemctl show --value -p MainPID "$1")"; }
nodes_are_up() { equal "$(sinfo -h -t idle,mix,alloc -o '%D' --responding | awk '{ sum += $1 } END { print sum }')" 3; }
runs_under_a_lease() { has "$(bob timeout 60 srun --gres=gpu:medium:1 -t 1 env)" GPURESV_GUARANTEED_UNTIL=; }

offer() {
    echo "deb [trusted=yes] file:/srv/$1 ./" >/etc/apt/sources.list
    apt-get update -qq
}

@test "installing the packages changes nothing in Slurm" {
    eventually nodes_are_up
    before=$(cat /etc/slurm/*.conf)
    follow Install /srv/packages
    installed
    equal "$(cat /etc/slurm/*.conf)" "$before"
    refused 3 inactive systemctl is-active gpuresvd
    lacks "$(sbatch --help)" gpuresv
    equal "$(systemd-analyze verify --man=no gpuresvd.service 2>&1)" ''
    systemd-analyze security --threshold=30 gpuresvd.service >exposure
    tail -n 1 exposure | sed 's/^/# /' >&3
}

@test "turned on, slurmctld and gpuresvd run as slurm, and the daemon has no privileges" {
    follow 'Turn it on'
    equal "$(owner_of slurmctld) $(owner_of gpuresvd)" 'slurm slurm'
    file_has "/proc/$(systemctl show --value -p MainPID gpuresvd)/status" 'CapBnd:\s0+\s' 'NoNewPrivs:\s1' 'Seccomp:\s2'
}

@test "a reload fails on a bad file and names its line, and takes a good one" {
    echo 'graze = "4s"' >/etc/slurm/gpuresv.toml
    refused 1 failed systemctl reload gpuresvd
    eventually bash -c 'journalctl -u gpuresvd | grep "gpuresv.toml:1.*graze"'
    systemctl is-active gpuresvd

    cat "$BATS_TEST_DIRNAME/demo.toml" - >/etc/slurm/gpuresv.toml <<<'notify_command = "{ id -un; cat; } >>/srv/work/notified"'
    follow 'The service'
    eventually bash -c 'journalctl -o cat -u gpuresvd | grep "^reloaded"'
}

@test "the story runs, and notify_command hears of it" {
    "$BATS_TEST_DIRNAME/story" &>story.out
    file_has story.out 'PENDING \(WaitingForReservation' 'no room' '1 +alice +PREEMPTED' '3 +carol +RUNNING' 'got SIGTERM.*saved'
    eventually file_has notified slurm TerminationWarning Preempted
}

@test "systemd restarts a killed daemon, which also works with only its state writable" {
    mkdir /etc/systemd/system/gpuresvd.service.d
    printf '[Service]\nProtectSystem=strict\nReadWritePaths=/var/lib/slurm/slurmctld\n' >/etc/systemd/system/gpuresvd.service.d/strict.conf
    systemctl daemon-reload
    systemctl kill --signal KILL gpuresvd
    eventually bash -c 'systemctl show -p NRestarts gpuresvd | grep =1 && systemctl is-active gpuresvd'
    runs_under_a_lease
}

@test "the packages refuse to go while Slurm names their plugins" {
    refused 100 'JobSubmitPlugins.*still names it' apt-get purge -y --allow-remove-essential gpuresv-node
    installed
    systemctl is-active gpuresvd
    refused 1 'plugstack.conf still names it' /usr/libexec/gpuresv/refuse-removal spank
    systemctl restart slurmctld
    runs_under_a_lease
}

@test "a fix to this Slurm release is installed" {
    offer fix
    apt-get upgrade -y
    has "$(version slurmctld)" fix1
    installed
    runs_under_a_lease
}

@test "no way of upgrading installs a new Slurm release without gpuresv for it" {
    before=$(dpkg-query -W '*slurm*')
    offer release
    has "$(apt-get upgrade -y)" 'kept back:.*slurmctld'
    has "$(apt-get dist-upgrade -y)" 'kept back:.*slurmctld'
    refused 100 gpuresv-node apt-get install -y slurmctld
    refused 100 gpuresv-node apt-get install -y --allow-remove-essential slurmctld
    refused 100 'still names it' apt-get install -y --allow-remove-essential slurmctld gpuresv-{controller,client,node}-
    refused 1 'conflicts with slurmctld' dpkg --install /srv/release/slurmctld_*.deb
    equal "$(dpkg-query -W '*slurm*')" "$before"
    installed
    systemctl restart slurmctld
    runs_under_a_lease
}

@test "rebuilt packages bring the new Slurm release, and a running job keeps its booking" {
    daemon=$(systemctl show --value -p MainPID gpuresvd)
    follow 'Upgrade Slurm' /srv/rebuilt
    equal "$(version slurmctld)" "$(dpkg-deb --field /srv/release/slurmctld_*.deb Version)"
    installed
    lacks "$(systemctl show --value -p MainPID gpuresvd)" "^(0|$daemon)$"
    runs_under_a_lease
    undisturbed 3
    has "$(gpuresv why 3)" 'guaranteed until.*booking'
}

@test "removed, it leaves a working Slurm, its jobs and the ledger" {
    follow Remove
    equal "$(find /usr /etc -name '*gpuresv*' ! -name gpuresv.toml ! -name gpuresvd.service.d)" ''
    test -s /var/lib/slurm/slurmctld/gpuresv/ledger.db
    systemctl restart slurmctld
    lacks "$(bob timeout 60 srun --gres=gpu:medium:1 -t 1 env || echo GPURESV_)" GPURESV_
    undisturbed 3
}
