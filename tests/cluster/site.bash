# For tests that change Slurm's own files.

restart_slurm() {
    local file
    for file in /run/sandbox/pid/slurmd-*; do [[ $file == *.own ]] || sandbox-ctl stop "${file##*/}"; done
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld && sandbox-ctl start slurmd && catch_up
}

# with_site LINE...: adds the lines to slurm.conf.
with_site() { printf '%s\n' "$@" >>/etc/slurm/slurm.conf && restart_slurm; }
