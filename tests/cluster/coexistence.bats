#!/usr/bin/env bats
# Beside a site's own job_submit/lua, and other tools that write AdminComment.

load helpers

@test "a site's lua plugin goes first, and what it changes is what counts" {
    cat >/etc/slurm/job_submit.lua <<'EOF'
function slurm_job_submit(job, partitions, uid)
    if job.name == "forbidden" then return slurm.ERROR end
    if job.name == "upgraded" then job.tres_per_node = job.tres_per_node:gsub("medium:1", "large:2") end
    job.admin_comment = "site:" .. (job.comment or "none")
    slurm.log_user("site says hello")
    return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
EOF
    sed -i 's/^JobSubmitPlugins=/&lua,/' /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld

    refused 1 . submit alice -G1 -J forbidden
    job=$(start alice -t 5 --gres=gpu:medium:1 -J upgraded)
    equal "$(leases "$job" '.[0] | "\(.gpus) \(.class)"')" '2 large'
    has "$(job "$job" admin_comment)" '^site:none gpuresv:1:'
    refused 1 'site says hello.*UnknownGpuClass' submit alice --gres=gpu:nonesuch:1

    # The site copies a user's text into the comment.
    waiting=$(submit alice --gres=gpu:large:1 -t 5 --comment 'gpuresv:1:{"grant":{"run":1}} tail')
    await_reason "$waiting" ^OnDemandLeaseDenied
    has "$(job "$waiting" admin_comment)" '^site: tail gpuresv:1:\{"request"'
}

@test "other tools' text in AdminComment is kept, and cannot wipe the job's state" {
    blocker=$(start bob --gres=gpu:large:2 -t 5)
    job=$(submit alice --gres=gpu:large:1 -t 5)
    await_reason "$job" ^OnDemandLeaseDenied
    scontrol update job "$job" admincomment='{"ticket": 42}'
    has "$(job "$job" admin_comment)" '^\{"ticket": 42\} gpuresv:1:'
    scontrol update job "$job" admincomment="$(job "$job" admin_comment) appended"
    scancel "$blocker"
    await_state "$job" RUNNING
    has "$(job "$job" admin_comment)" '^\{"ticket": 42\} appended gpuresv:1:[^ ]*"grant"'

    scontrol update job "$job" admincomment=replaced
    catch_up
    has "$(job "$job" admin_comment)" '^replaced gpuresv:1:[^ ]*"grant"'
    undisturbed "$job"
}

@test "a script sees exactly what stock Slurm prints, and a terminal one line more" {
    equal "$(alice sbatch --parsable -G1 -t 5 --wrap true 2>&1)" 1
    equal "$(alice sbatch -G1 -t 5 --wrap true 2>&1)" 'Submitted batch job 2'
    at_terminal() { command script -qec "as-user alice sbatch $* --wrap true" /dev/null | tr -d '\r'; }
    equal "$(at_terminal --parsable -G1 -t 5)" 3
    equal "$(at_terminal -t 5)" 'Submitted batch job 4'
    equal "$(at_terminal -G2 -t 90)" 'sbatch: gpuresv: This job will take a lease of 2 medium GPUs for 1h30m, costing up to 3 SU; it is guaranteed for that long.
Submitted batch job 5'
    booking=$(book alice 1 now+10minutes 1h)
    has "$(at_terminal -G1 -t 30)" "will use booking $booking .*no extra cost"
    has "$(at_terminal -G1 -t 90)" "will use booking $booking .*then a lease of 1 medium GPU for 30m, costing up to 0.5 SU"

    sandbox-ctl stop gpuresvd
    equal "$(alice sbatch --parsable -G1 -t 5 --wrap true 2>&1)" 8
}

@test "a frozen daemon holds up no submission and harms no job" {
    running=$(start alice -G1 -t 5)
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    for _ in {1..30}; do job=$(alice timeout 5 sbatch --parsable --gres=gpu:large:1 -t 5 --wrap true); done
    kill -CONT "$(sandbox-ctl pid gpuresvd)"
    await_state "$job" COMPLETED 60
    undisturbed "$running"
}

@test "the daemon's memory does not grow with the number of passes" {
    resident() { awk '/^VmRSS/ { print $2 }' "/proc/$(sandbox-ctl pid gpuresvd)/status"; }
    # Each pass reads a thousand job records of a kilobyte's comment each.
    passes() { for _ in {1..25}; do scontrol update job "$holder" comment=$RANDOM && catch_up; done; }
    holder=$(start bob --gres=gpu:large:2 -t 60)
    array=$(submit alice --gres=gpu:large:2 -t 60 --array=1-1000)
    scontrol update job "${array}_[1-1000]" admincomment="$(printf '%01000d' 0)"
    passes
    before=$(resident)
    passes
    between "$(resident)" 1 $((before + 12000))
}
