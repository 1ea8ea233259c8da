#!/usr/bin/env bats
# A site's job_submit plugins judge users' submissions and updates, but never gpuresv's own.
# shellcheck disable=SC2154 # helpers.bash sets `built`.

load helpers
load rollout

# hook BODY: the site's slurm_job_modify. Its slurm_job_submit refuses one name.
hook() {
    cat >/etc/slurm/job_submit.lua <<EOF
function slurm_job_submit(job, partitions, uid) return job.name == "forbidden" and slurm.ERROR or slurm.SUCCESS end
function slurm_job_modify(job, record, partitions, uid) $1 end
EOF
}

plugins() { sed -i "s/^JobSubmitPlugins=.*/JobSubmitPlugins=$1/" /etc/slurm/slurm.conf; }
plugins_are() { has "$(scontrol show config)" "JobSubmitPlugins += $1"$'\n'; }

# A job starts, is warned and is stopped, the hook refuses a user's `scontrol hold`, and backing out frees every job.
all_works() {
    refused 1 . submit alice -J forbidden
    victim=$(class=large overstayer alice 2 -t 30 --no-requeue --wrap 'trap "exit 0" TERM; sleep 900 & wait')
    eventually is_overstaying "$victim"
    running=$(start bob --gres=gpu:large:2 -t 5)
    in_state "$victim" PREEMPTED
    file_has "slurm-$victim.out" TerminationWarning

    waiting=$(submit alice --gres=gpu:large:2 -t 5)
    await_reason "$waiting" ^OnDemandLeaseDenied
    refused 1 . alice scontrol hold "$waiting"
    gpuresv admin disable
    untouched "$running" "$waiting"
    nothing_left_behind
}

@test "a hook that refuses everyone stops no GPU job and no back-out" {
    hook 'return slurm.ERROR'
    plugins lua,gpuresv && restart_slurmctld
    plugins_are lua,gpuresv
    all_works
}

@test "a hook that is named last, refuses some fields and overwrites the comment does not either" {
    hook 'if job.priority ~= slurm.NO_VAL or job.req_nodes or job.reservation or job.partition then return slurm.ERROR end
        job.admin_comment = "seen by the site"
        return slurm.SUCCESS'
    plugins gpuresv,logging,lua && restart_slurmctld
    job=$(submit alice -G1 -t 5 --begin now+1hour)
    scontrol update job "$job" timelimit=4
    has "$(job "$job" admin_comment)" '^seen by the site gpuresv:1:'
    all_works
}

@test "a reconfigure keeps, drops and adds the site's plugins" {
    hook 'return slurm.ERROR'
    plugins lua,gpuresv && restart_slurmctld
    scontrol reconfigure
    plugins_are lua,gpuresv
    refused 1 . submit alice -J forbidden
    start alice -G1 -t 5

    plugins gpuresv && scontrol reconfigure
    submit alice -J forbidden --hold
    plugins require_timelimit,lua,gpuresv && scontrol reconfigure
    refused 1 '[Tt]ime limit' submit alice -G1
    start alice -G1 -t 5

    plugins lua && scontrol reconfigure
    plugins_are lua
    refused 1 . submit alice -J forbidden
    untouched "$(submit alice -G1)"
}

@test "nothing gets past a site's plugin that cannot be loaded again, until it can" {
    job=$(submit alice -G1 -t 5 --begin now+3)
    hook 'return slurm.SUCCESS'
    # Slurm loads the script first, and gpuresv second.
    echo "assert(not io.open('$PWD/loaded')); io.open('$PWD/loaded', 'w'):close()" >>/etc/slurm/job_submit.lua
    plugins lua,gpuresv && restart_slurmctld
    refused 1 'job_submit/lua cannot be loaded' submit alice
    await_state "$job" RUNNING
    hook 'return slurm.SUCCESS'
    refused 1 . submit alice -J forbidden
    start alice -G1 -t 5
}

@test "backing out gets past a hook with a plugin of another layout, and without the plugin says how" {
    echo KillWait=1 >>/etc/slurm/slurm.conf
    hook 'return slurm.ERROR'
    mount --bind "$built/mismatched.so" /run/sandbox/lib/job_submit_gpuresv.so
    plugins lua,gpuresv && restart_slurmctld
    job=$(submit alice -G1 -t 5)
    gpuresv admin disable
    untouched "$job"

    gpuresv admin enable
    job=$(submit alice -G1 -t 5)
    plugins lua && restart_slurmctld
    refused 1 'hook of lua .*JobSubmitPlugins=lua,gpuresv' gpuresv admin disable
    hook 'return uid == 0 and slurm.SUCCESS or slurm.ERROR'
    gpuresv admin disable
    untouched "$job"
}
