#!/usr/bin/env bats
# Requests that the releases of Slurm read differently. gpuresv must count what the running one allocates.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

# is_leased_as_allocated JOB: once it runs, the job has as many GPUs as it pays for.
is_leased_as_allocated() {
    await_state "$1" RUNNING
    local allocated
    allocated=$(scontrol -d show job "$1" | sed -nE 's/^ *JOB_GRES=gpu:[a-z]+:([0-9]+)$/\1/p')
    echo "job $1 has ${allocated:=0} GPUs"
    equal "$(leases "$1" 'map(.gpus) | add // 0')" "$allocated"
    scancel "$1"
}

@test "a count of zero after another count is read as Slurm reads it" {
    for option in --gres=gpu:2,gpu:0 --gres=gpu:medium:2,gpu:medium:0 --gres=gpu:0,gpu:2 --gpus=2,0; do
        is_leased_as_allocated "$(submit alice -t 5 "$option")"
    done
}

@test "a misspelled update gives a job no GPU that it does not pay for" {
    for list in xgres:gpu:2 xgres/gpu:2 gresgpu:2 'a=1(,gres:gpu:2,b=1)' 'a=1(,gres/gpu:2,b=1)'; do
        echo "with $list"
        job=$(submit alice -t 5 --hold)
        # Slurm may refuse it, and have applied it all the same.
        alice scontrol update job "$job" "trespernode=$list" || true
        alice scontrol release "$job"
        is_leased_as_allocated "$job"
    done
}

@test "srun works in a job whose tasks were given more CPUs for their memory" {
    book_all
    step=(-t 5 -c 2 --wrap 'srun printenv SLURM_CPUS_PER_TASK')
    first=$(submit alice --mem-per-cpu=3000 "${step[@]}")
    second=$(submit alice --hold "${step[@]}")
    alice scontrol update job "$second" minmemorycpu=3000
    alice scontrol release "$second"
    for job in "$first" "$second"; do
        await_state "$job" COMPLETED
        has "$(job "$job" NumCPUs)" '^6$'
    done
}

@test "the CPUs of a job cover its memory on each node, and it keeps its tasks" {
    book_all
    for layout in '-n1' '-n4' '-N1 -n4' '--ntasks-per-node=4 -N2' '-n4 -N2' '-N1 --ntasks-per-node=9'; do
        echo "with $layout"
        # shellcheck disable=SC2086 # They are separate words.
        job=$(submit alice -t 5 --mem=11000 $layout --wrap 'srun echo task; sleep 900')
        await_state "$job" RUNNING
        between "$(($(job "$job" NumCPUs) / $(job "$job" NumNodes)))" 11 12
        case $layout in -n1) tasks=1 ;; *=4*) tasks=8 ;; *=9) tasks=9 ;; *) tasks=4 ;; esac
        eventually bash -c "[[ \$(grep -c ^task slurm-$job.out) == $tasks ]]"
        scancel "$job"
    done
}

@test "a job whose tasks do not divide among its nodes keeps their number, and can be changed while it runs" {
    book bob 1 now+1hour 1h
    for request in '3 -c8 --gres=gpu:1' '6 --ntasks-per-gpu=2'; do
        # shellcheck disable=SC2086 # They are separate words.
        job=$(start alice -t 5 -n $request --wrap 'srun echo task | wc -l; sleep 900')
        alice scontrol update job "$job" name=renamed
        equal "$(job "$job" Name)" renamed
        eventually file_has "slurm-$job.out" "(^|[^0-9])${request%% *}\$"
        eventually bash -c '! squeue -h -o %v | grep gpuresv_guard'
        scancel "$job"
    done
}

@test "an uneven job takes no GPU that is booked, and pays for those that it gets" {
    book bob 2 now 1h --nodes 2
    job=$(start alice -t 5 -N2 -n5 --gpus-per-task=medium:1 --wrap 'srun echo task | wc -l; sleep 900')
    eventually has_event "$job" RuntimeGuaranteed
    lacks "$(scontrol -d show job "$job")" 'GRES=gpu:medium:4'
    if [[ $(sinfo --version) == *' 2'[24].* ]]; then gpus=5; else gpus=6; fi
    has "$(scontrol -d show job "$job")" "JOB_GRES=gpu:medium:$gpus"
    equal "$(leases "$job" '.[0].gpus')" $gpus
    eventually file_has "slurm-$job.out" '(^|[^0-9])5$'
}

@test "a node list that is longer than the node count is a choice" {
    options=(-t 5 -w 'g1,g2' -N1 --gres=gpu:4 --requeue)
    if [[ $(sinfo --version) == *' 22.'* ]]; then
        refused 1 '^sbatch: error: invalid number of nodes' submit alice "${options[@]}"
        return
    fi
    job=$(start alice "${options[@]}")
    equal "$(job "$job" NumNodes) $(leases "$job" '.[0].gpus')" '1 4'
    scontrol requeue "$job"
    eventually was_requeued "$job"
    await_state "$job" RUNNING 75
    equal "$(job "$job" NumNodes) $(leases "$job" '.[-1].gpus')" '1 4'
}

# From 24.11, Slurm refuses any other list for it, even of the same nodes.
@test "a job that lays out its tasks by its node list keeps that list" {
    layout=$(alice timeout 20 srun --distribution=arbitrary -w g2,g1,g1,g2 -n4 --gres=gpu:1 -t 5 --label printenv SLURMD_NODENAME)
    equal "$(sort <<<"$layout" | xargs)" '0: g2 1: g1 2: g1 3: g2'
}

@test "a job whose node went down while it was being requeued frees its GPUs after its next attempt" {
    job=$(start alice --gres=gpu:medium:4 -t 5 --wrap "[ \$SLURM_RESTART_COUNT ] || { trap '' TERM; touch deaf; sleep 900; }")
    eventually test -e deaf
    node=$(job "$job" NodeList)
    scontrol requeue "$job"
    in_state "$job" COMPLETING
    failed=$(now)
    scontrol update nodename="$node" state=down reason=test
    await_state "$job" COMPLETED
    between "$(started_at "$job")" $((failed + 12)) "$(now)"
    start bob --gres=gpu:medium:4 -t 5
}
