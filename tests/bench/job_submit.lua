-- The least that a site's own script would do: find the GPUs that a job asks for, and hold it.
function slurm_job_submit(job, partitions, uid)
    for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
        local request = string.match(job[field] or "", "gpu[^,]*")
        if request and (tonumber(string.match(request, "[:=](%d+)$")) or 1) > 0 then
            job.priority = 0
        end
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return slurm.SUCCESS
end
