#!/usr/bin/env bats
# gpuresvd keeps off Slurm's ports, here beside the range that cloud templates give to slurmctld.
# sandbox: --slurm-conf ports.conf
# shellcheck disable=SC2016 # eval expands these.

load helpers
load http

# Users do not have it, so the command must find the port by itself.
setup() { unset GPURESV_URL; }

daemon_ports() {
    ss -Hlntup | grep "pid=$(sandbox-ctl pid gpuresvd)," | awk '{ sub(/.*:/, "", $5); print $1 $5 }' | sort | xargs
}

@test "the daemon, the command, the nodes and the page's links agree on ports past slurmctld's" {
    has "$(alice gpuresv web 2>&1)" 'http://localhost:6830/#login=' 'ssh -L 6830:localhost:6830'
    certify host | configure
    has "$(alice gpuresv web 2>&1)" 'https://sandbox:6831/#login='
    equal "$(daemon_ports)" 'tcp6830 tcp6831 udp6830'

    # A node that did not reach the daemon would learn of the stop only a minute later.
    booking=$(book alice 1 now 1h)
    job=$(start alice -G1 --reservation "$booking" --no-requeue --wrap 'touch began; exec sleep 900')
    eventually test -e began
    alice gpuresv cancel "$booking"
    await_state "$job" PREEMPTED 30

    sandbox-ctl stop slurmctld
    has "$(alice gpuresv status)" 'last saw Slurm'
    sandbox-ctl stop gpuresvd
    in_background as-user slurm gpuresvd
    eventually eval '[[ $(ss -Hltn "sport = 6831") ]]'
    sandbox-ctl start slurmctld
    eventually alice gpuresv status
}

@test "Slurm's other ports are passed over too, and a setting that names one is refused" {
    printf '%s\n' SlurmdPort=6830 AccountingStoragePort=6831 SrunPortRange=6832-7000 >>/etc/slurm/slurm.conf
    sandbox-ctl reload gpuresvd
    eventually file_has /run/sandbox/log/gpuresvd.log 'a new port takes a restart.* now 7004'
    sandbox-ctl stop gpuresvd
    for row in '6821 SlurmctldPort=6820-6829' '6830 SlurmdPort=6830' '6831 AccountingStoragePort=6831' \
        '7000 SrunPortRange=6832-7000' '7002 NodeName=g2 Port=7002'; do
        echo "port = ${row%% *}" >/etc/slurm/gpuresv.toml
        refused 1 "gpuresv.toml:1: port: ${row%% *} is Slurm's, by ${row#* } in slurm.conf" as-user slurm timeout 30 gpuresvd
    done
    rm /etc/slurm/gpuresv.toml
    has "$(gpuresvd --check)" 'port is 7004, .* HTTPS is on 7005'
    sandbox-ctl start gpuresvd

    # A reload goes by slurm.conf as it is now.
    echo AccountingStoragePort=8000 SlurmdPort=6830 SrunPortRange=6831-7000 | tr ' ' '\n' >>/etc/slurm/slurm.conf
    { certify host && echo 'tls_port = 8000'; } >/etc/slurm/gpuresv.toml
    sandbox-ctl reload gpuresvd
    eventually eval 'has "$(alice gpuresv status)" "tls_port: 8000 is Slurm.s.*old settings stay"'
    equal "$(daemon_ports)" 'tcp7004 udp7004'
}
