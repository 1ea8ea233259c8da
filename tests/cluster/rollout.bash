# What the tests of rolling out share.

restart_slurmctld() {
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld && sandbox-ctl start slurmd
}

unplug() {
    sed -i 's/^JobSubmitPlugins/#&/' /etc/slurm/slurm.conf
    sed -i 's/^/#/' /etc/slurm/plugstack.conf
    restart_slurmctld
}

plug_in() {
    sed -i 's/^#//' /etc/slurm/{slurm,plugstack}.conf
    restart_slurmctld
}

mode_is() { equal "$(gpuresv status --json | jq -r .mode)" "$1"; }
switch_to() { configure <<<"mode = \"$1\"" && eventually mode_is "$1"; }

# as_submitted JOB: what a release or the gate may change.
as_submitted() {
    scontrol show job "$1" | grep -oE '\b(ReqNodeList|ExcNodeList|TimeLimit|TimeMin|Reservation|AdminComment|MinCPUsNode|MinMemory[A-Za-z]+|CPUs/Task|Features|Tres(Per[A-Za-z]+))=\S*' |
        grep -vx AdminComment= | paste -sd ' '
}

# untouched JOB...: not held, and without a trace of gpuresv.
untouched() {
    local id
    for id; do
        lacks "$(job "$id" PriorityLong)" '^0$' && lacks "$(job "$id" admin_comment) $(job "$id" Reservation)" gpuresv || return
    done
}

# until_file NAME: a job's script.
until_file() { echo "until [ -e $1 ]; do sleep 0.3; done"; }

faults() { { gpuresv doctor --json || true; } | jq -r '.faults | map(.code) | join(" ")'; }
faults_are() { equal "$(faults)" "$1"; }
status_has_faults() { equal "$(gpuresv status --json | jq -r '.faults | map(.code) | join(" ")')" "$1"; }
