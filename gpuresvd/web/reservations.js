// Lists of reservations, and what can be done to one.

import {get, post} from "./api.js";
import {offerExtension, offerInDialog} from "./change.js";
import {seconds, spanOf, spanText, timeText} from "./clock.js";
import {badge, button, fill, find, gpusText, make, note, part, small, su, table} from "./dom.js";

const mostOverShown = 100;
// A penalty creeps up as the booking nears, which is no reason to ask again.
const penaltyDrift = 1.05;
const tones = {
  upcoming: "",
  open: "good",
  degraded: "bad",
  ended: "",
  cancelled: "",
  no_show: "warning"
};

/** @param {Reservation} reservation */
function titleOf({kind, id}) { return `${kind === "best_effort" ? "admission" : kind} ${id}`; }

/** @param {Reservation} reservation */
function isLive({state}) { return state === "upcoming" || state === "open" || state === "degraded"; }

/**
 * @param {Reservation} one
 * @param {Reservation} other
 */
export function byStart(one, other) { return seconds(one.start) - seconds(other.start); }

/** @param {string} word */
function shellWord(word) { return /^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`; }

/** @param {Reservation} booking */
export function sbatchLine(booking) {
  const account = booking.workspace === "default" ? [] : [`--account=${shellWord(booking.workspace)}`];
  const type = booking.class === "gpu" ? "" : `${booking.class}:`;
  const name = booking.series && booking.name ? shellWord(booking.name) : booking.id;
  const gpus = Math.min(booking.gpus, booking.per_user ?? Infinity);
  const words = ["sbatch", `--reservation=${name}`, ...account, `--gpus=${type}${gpus}`, "job.sh"];
  return make("code", {}, ...words.flatMap((word, at) => [at > 0 && " ", make("span", {}, word)]));
}

/**
 * @param {Reservation} reservation
 * @returns {Promise<Reservation & {jobs: string[]}>}
 */
function fresh({id}) { return get(`reservations/${id}`); }

/**
 * @param {Reservation} reservation
 * @param {string} verb
 * @param {Arguments} given
 * @returns {Promise<Reservation>}
 */
function change({id}, verb, given) { return post(`reservations/${id}/${verb}`, given); }

/** @param {Reservation} booking */
function extend(booking) {
  offerExtension(`Extend ${titleOf(booking)}`, async (by) => {
    const [before, after] = await Promise.all([fresh(booking), change(booking, "extend", {by, dry_run: true})]);
    const price = su((after.cost ?? 0) - (before.cost ?? 0));
    return {
      terms: [make("p", {}, `It would end at ${timeText(seconds(after.end))}, for ${price} more.`)],
      label: `Extend for ${price}`,
      accept: async () => [`Extended ${titleOf(booking)}: it now ends at ${
          timeText(seconds((await change(booking, "extend", {by})).end))}.`],
    };
  });
}

/** @param {Reservation} cancelled */
function penaltyOf(cancelled) {
  return (cancelled.occurrences ?? [cancelled]).reduce((sum, one) => sum + (one.penalty ?? 0), 0);
}

/** @param {Reservation} cancelled */
function finalCost(cancelled) {
  const penalty = penaltyOf(cancelled);
  return `${su(cancelled.total_cost ?? cancelled.cost)}, ${
      penalty > 0 ? `of which ${su(penalty)} is a penalty for cancelling late` : "with no penalty"}`;
}

/** @param {string[]} jobs */
function stopWarning(jobs) {
  return jobs.length > 0 &&
      note("warning", `These jobs are stopped unless another booking can take them: ${jobs.join(", ")}.`);
}

/** @param {Reservation} booking */
function cancel(booking) {
  const wholeSeries = make("input", {type: "checkbox"});
  const fields =
      [booking.series !== null && make("label", {class: "check"}, wholeSeries, "Also the rest of its series")];
  offerInDialog(`Cancel ${titleOf(booking)}`, fields, async () => {
    const series = wholeSeries.checked;
    const tryOut = () => Promise.all([fresh(booking), change(booking, "cancel", {series, dry_run: true})]);
    const [before, after] = await tryOut();
    const what = after.occurrences ? `${after.occurrences.length} bookings` : titleOf(booking);
    return {
      terms: [
        make("p", {}, `${gpusText(before)}, ${spanText(spanOf(before))}.`),
        make(
            "p", {},
            `${after.occurrences ? "They would cost" : `Instead of ${su(before.cost)} it would cost`} ${
                finalCost(after)}.`),
        stopWarning(before.jobs),
      ],
      label: `Cancel ${what}`,
      async holds() {
        const [{jobs}, later] = await tryOut();
        return jobs.every((job) => before.jobs.includes(job)) && penaltyOf(later) <= penaltyOf(after) * penaltyDrift;
      },
      accept: async () => [`Cancelled ${what}. The cost is ${finalCost(await change(booking, "cancel", {series}))}.`],
    };
  });
}

/** @param {Reservation} booking */
function adopt(booking) {
  offerInDialog(`Adopt ${titleOf(booking)}`, [], async () => {
    /** @type {{previous_user: string, stops: string[], remaining_cost: number}} */
    const trial = await post(`reservations/${booking.id}/adopt`, {dry_run: true});
    return {
      terms: [
        make("p", {}, `It passes from ${trial.previous_user} to you, and you pay for the rest of it.`),
        stopWarning(trial.stops)
      ],
      label: `Adopt for ${su(trial.remaining_cost)}`,
      accept: async () => [`Adopted ${titleOf(await change(booking, "adopt", {stops: trial.stops}))}: it is yours.`],
    };
  });
}

/** @param {Reservation} booking */
function waive(booking) {
  offerInDialog(
      `Waive the penalty of ${titleOf(booking)}`, [],
      async () => ({
        terms: [make("p", {}, `${booking.user} gets ${su(booking.penalty)} back.`)],
        label: "Waive",
        accept: async () => [`Waived: ${titleOf(booking)} now costs ${su((await change(booking, "waive", {})).cost)}.`],
      }));
}

/**
 * @param {Reservation} reservation
 * @param {Me} me
 */
function actions(reservation, me) {
  const workspace = me.workspaces.find(({name}) => name === reservation.workspace);
  const own = reservation.user === me.user;
  const changeable = reservation.kind === "booking" && isLive(reservation) && reservation.end !== null;
  const offer = (/** @type {string} */ text, /** @type {typeof extend} */ act) =>
      button(text, titleOf(reservation), () => act(reservation));
  return make(
      "div",
      {class: "buttons"},
      ...(changeable && (own || workspace?.manager) ? [offer("Extend", extend), offer("Cancel", cancel)] : []),
      changeable && !own && !reservation.team && workspace?.team_mode && offer("Adopt", adopt),
      workspace?.manager && (reservation.penalty ?? 0) > 0 && offer("Waive", waive),
  );
}

/**
 * The live ones by start, and then the latest that are over.
 * @param {Reservation[]} all
 * @param {Me} me
 * @param {string} ifEmpty
 */
export function reservationTable(all, me, ifEmpty) {
  const live = all.filter(isLive).sort(byStart);
  const over = all.filter((one) => !isLive(one)).reverse();
  const list = table([...live, ...over.slice(0, mostOverShown)], ifEmpty, {
    What: (one) =>
        [make("b", {class: "name"}, one.name ?? titleOf(one)),
         small([one.name && titleOf(one), one.job && `job ${one.job}`, one.team && "team", one.user, one.workspace]
                   .filter(Boolean)
                   .join(" · ")),
  ],
    GPUs: (one) => [`${one.gpus} ${one.class}`, isLive(one) && small(one.nodes.join(", "))],
    When: (one) =>
        [spanText(spanOf(one)),
         one.kind === "booking" && isLive(one) && one.end !== null && (one.team || one.user === me.user) &&
             small(sbatchLine(one)),
  ],
    State: (one) => badge(one.state, tones[one.state]),
    Cost: (one) => su(one.cost),
    "": (one) => actions(one, me),
  });
  return make(
      "div", {}, list,
      over.length > mostOverShown &&
          small(`Of those that are over, the latest ${mostOverShown} are shown. “gpuresv list --all” has more.`));
}

/** @param {Me} me */
export async function loadReservations(me) {
  /** @type {Reservation[]} */
  const visible = await get("reservations", {all: find("own-past", HTMLInputElement).checked});
  const inTeamMode = (/** @type {Reservation} */ one) =>
      me.workspaces.some(({name, team_mode}) => team_mode && name === one.workspace);
  const own = visible.filter((one) => one.user === me.user);
  const shared = visible.filter(
      (one) => one.user !== me.user && one.kind === "booking" && isLive(one) && (one.team || inTeamMode(one)));
  return () => fill(
             part("reservations-list"),
             reservationTable(own, me, "You have none. A job needs no booking: sbatch gives it a lease."),
             ...(shared.length > 0 ? [make("h2", {}, "Your teams' bookings"), reservationTable(shared, me, "")] : []),
         );
}
