// Jobs: why each waits, what it is guaranteed and whether it is at risk.

import {get, post} from "./api.js";
import {offerExtension} from "./change.js";
import {seconds, timeText} from "./clock.js";
import {badge, button, fill, make, part, small, su, table} from "./dom.js";

const eventsShown = 20;
const mostJobsListed = 500;
const tones = {
  waiting: "",
  starting: "good",
  guaranteed: "good",
  overstaying: "warning",
  best_effort: "warning",
  stopping: "bad"
};

/** @param {Job} job */
function extendGuarantee({job}) {
  /** @type {(given: Arguments) => Promise<Change>} */
  const lease = (given) => post(`jobs/${job}/extend`, given);
  offerExtension(`Extend the guarantee of job ${job}`, async (by) => {
    const trial = await lease({by, dry_run: true});
    return {
      terms: [make(
          "p", {},
          `It would be guaranteed until ${timeText(seconds(trial.end))}. Only the time that it uses is charged.`)],
      label: `Extend for up to ${su(trial.max_price)}`,
      agreed: {max_price: trial.max_price},
      async accept(given) {
        const made = await lease({by, ...given});
        return {made, news: [`Job ${job} is guaranteed until ${timeText(seconds(made.end))}.`]};
      },
    };
  });
}

/**
 * @param {Job} job
 * @returns {Content[]}
 */
function outlook(job) {
  if (job.state === "waiting") {
    if (job.estimated_start) return [`Expected by ${timeText(seconds(job.estimated_start))}`];
    return job.waiting_helps ? ["Waiting helps"] : [badge("waiting will not help", "bad")];
  }
  const guarantee = job.guaranteed_until && timeText(seconds(job.guaranteed_until));
  return [
    make(
        "p", {},
        !guarantee                      ? "No guarantee" :
            job.state === "overstaying" ? `Guarantee ended ${guarantee}` :
                                          `Guaranteed until ${guarantee}`),
    job.earliest_stop ? make("p", {}, badge("at risk", "bad"), ` from ${timeText(seconds(job.earliest_stop))}`) :
                        small("No stop is foreseen."),
  ];
}

/**
 * @param {Job[]} jobs
 * @param {Me} me
 */
export function jobTable(jobs, me) {
  const list = table(jobs, "No GPU job is running or waiting.", {
    Job: (job) =>
        [make("b", {}, job.job),
         small(make("span", {class: "name"}, job.name), job.user !== me.user && ` · ${job.user}`)],
    State: (job) => [badge(job.state, tones[job.state]), small(job.gpus)],
    Outlook: outlook,
    Why: (job) => [job.code, small(job.message)],
    "": (job) => job.extendable &&
        make("div", {class: "buttons"}, button("Extend", `job ${job.job}`, () => extendGuarantee(job))),
  });
  return make("div", {}, list, jobs.length === mostJobsListed && small(`Only the first ${mostJobsListed} are shown.`));
}

/**
 * Shown above every view.
 * @param {Job[]} jobs
 */
export function warnOfRisk(jobs) {
  const stops = jobs.flatMap((job) => (job.earliest_stop ? [{job: job.job, at: seconds(job.earliest_stop)}] : []));
  const [first] = stops.sort((one, other) => one.at - other.at);
  const others = stops.length > 1 ? `, and ${stops.length - 1} more after it` : "";
  fill(
      part("risk"),
      ...(first ?
              [
                `Job ${first.job} may be stopped from ${timeText(first.at)}${others}. `,
                make("a", {href: "#jobs"}, "See your jobs")
              ] :
              []));
}

/**
 * @param {Me} me
 * @param {Job[]} jobs
 */
export async function loadJobs(me, jobs) {
  /** @type {JobEvent[]} */
  const events = await get("events", {limit: eventsShown});
  return () => {
    fill(part("jobs-list"), jobTable(jobs, me));
    fill(
        part("events-list"),
        table([...events].reverse(), "Nothing has happened yet.", {
          When: (event) => timeText(seconds(event.time)),
          About: (event) => (event.job ? `job ${event.job}` : `booking ${event.reservation}`),
          What: (event) => [event.code, small(event.message)],
        }),
    );
  };
}
