// Calls libslurm without starting a command each time.
//   flood submit   submits a job for each line of its input: UID PARTITION GRES CPUS MEGABYTES MINUTES
//   flood load     prints the seconds that slurm_load_jobs takes
#include "common/slurm/library.h"

#include <iostream>

namespace {

using namespace gpuresv;

void submit_all() {
    std::string script = "#!/bin/sh\nsleep 1000000\n";
    std::string folder = "/";
    std::string output = "/dev/null";
    std::string name = "train";
    std::string path = "PATH=/usr/bin:/bin";
    std::array<char*, 2> environment{path.data()};
    job_desc_msg_t job;
    slurm_init_job_desc_msg(&job);
    job.script = script.data();
    job.work_dir = folder.data();
    job.std_out = output.data();
    job.name = name.data();
    job.environment = environment.data();
    job.env_size = 1;
    for (std::string partition, gres;
         std::cin >> job.user_id >> partition >> gres >> job.cpus_per_task >> job.pn_min_memory >> job.time_limit;) {
        job.group_id = job.user_id;
        job.partition = partition.data();
        job.tres_per_node = gres.data();
        job.min_cpus = job.pn_min_cpus = job.cpus_per_task;
        submit_response_msg_t* response = nullptr;
        slurm::check(slurm_submit_batch_job(&job, &response), "submit a job for " + gres);
        slurm_free_submit_response_response_msg(response);
    }
}

void time_load() {
    job_info_msg_t* jobs = nullptr;
    const auto begun = std::chrono::steady_clock::now();
    slurm::check(slurm_load_jobs(0, &jobs, SHOW_ALL | SHOW_DETAIL), "read the jobs");
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count() << '\n';
    slurm::free_jobs(jobs);
}

} // namespace

int main(int count, char** words) {
    try {
        const Names arguments(words + 1, words + count);
        slurm::initialise();
        if (arguments == Names{"submit"})
            submit_all();
        else if (arguments == Names{"load"})
            time_load();
        else
            throw std::runtime_error("say submit or load");
    } catch (const std::exception& error) {
        std::cerr << "flood: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
