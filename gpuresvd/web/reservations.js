// Lists of reservations, and what can be done to one.

import {get, post} from "./api.js";
import {offerExtension, offerInDialog} from "./change.js";
import {now, seconds, spanOf, spanText, timeText} from "./clock.js";
import {badge, button, fill, find, gpusText, make, note, part, small, su, table} from "./dom.js";

const mostOverShown = 100;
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
 * @template {Change} [Answer=Change]
 * @param {Reservation} reservation
 * @param {string} verb
 * @param {Arguments} given
 * @returns {Promise<Answer>}
 */
function change({id}, verb, given) { return post(`reservations/${id}/${verb}`, given); }

/** @param {Reservation} booking */
function extend(booking) {
  offerExtension(`Extend ${titleOf(booking)}`, async (by) => {
    const trial = await change(booking, "extend", {by, dry_run: true});
    const price = su(trial.max_price);
    return {
      terms: [make("p", {}, `It would end at ${timeText(seconds(trial.end))}, for ${price} more.`)],
      label: `Extend for ${price}`,
      agreed: {max_price: trial.max_price},
      async accept(given) {
        const made = await change(booking, "extend", {by, ...given});
        return {made, news: [`Extended ${titleOf(booking)}: it now ends at ${timeText(seconds(made.end))}.`]};
      },
    };
  });
}

/** @param {Change} cancelled */
function finalCost({total_cost, cost, price}) {
  return `${su(total_cost ?? cost)}, ${
      price > 0 ? `of which ${su(price)} is a penalty for cancelling late` : "with no penalty"}`;
}

/** @param {Loss} loss */
function jobWarnings(loss) {
  const warn = (/** @type {string} */ effect, /** @type {string[]} */ jobs) =>
      jobs.length > 0 && note("warning", `${effect}: ${jobs.join(", ")}.`);
  return [
    warn("These jobs are stopped unless another booking can take them", loss.stops),
    warn("These jobs run on with a shorter guarantee", loss.shortened_jobs),
    warn("These waiting jobs lose their booking", loss.waiting_jobs),
  ];
}

/** @param {Reservation} cancelled */
function cancelledText(cancelled) {
  return cancelled.occurrences ? `${cancelled.occurrences.length} bookings` : titleOf(cancelled);
}

/**
 * @param {Loss} trial
 * @returns {Content[]}
 */
function cancellationTerms(trial) {
  const all = trial.occurrences ?? [trial];
  return [
    make("ul", {class: "dates"}, ...all.map((one) => make("li", {}, `${gpusText(one)}, ${spanText(spanOf(one))}`))),
    make(
        "p", {}, `If you cancel now, ${trial.occurrences ? "they" : "it"} would cost ${finalCost(trial)}.`,
        trial.max_price > trial.price &&
            small(`The penalty grows while you wait. You agree to at most ${su(trial.max_price)}.`),
        seconds(trial.start) <= now() && small("The time until you confirm is charged as time used.")),
    ...jobWarnings(trial),
  ];
}

/** @param {Reservation} booking */
function cancel(booking) {
  const laterOnes = make("input", {type: "checkbox"});
  const fields = [booking.series !== null && make("label", {class: "check"}, laterOnes, "Also the rest of its series")];
  offerInDialog(`Cancel ${titleOf(booking)}`, fields, async () => {
    const series = laterOnes.checked;
    /** @type {Loss} */
    const trial = await change(booking, "cancel", {series, dry_run: true});
    return {
      terms: cancellationTerms(trial),
      label: `Cancel ${cancelledText(trial)}`,
      agreed: {max_price: trial.max_price, stops: trial.stops},
      async accept(given) {
        /** @type {Loss} */
        const made = await change(booking, "cancel", {series, ...given});
        return {
          made,
          news: [`Cancelled ${cancelledText(made)}. The cost is ${finalCost(made)}.`, ...jobWarnings(made)]
        };
      },
    };
  });
}

/** @param {Reservation} booking */
function adopt(booking) {
  offerInDialog(`Adopt ${titleOf(booking)}`, [], async () => {
    /** @type {Loss} */
    const trial = await change(booking, "adopt", {dry_run: true});
    return {
      terms: [
        make(
            "p", {}, `It passes from ${trial.previous_user} to you, and you pay for the rest of it.`,
            small(`${gpusText(trial)}, ${spanText(spanOf(trial))}`)),
        ...jobWarnings(trial)
      ],
      label: `Adopt for ${su(trial.max_price)}`,
      agreed: {max_price: trial.max_price, stops: trial.stops},
      accept: async (given) =>
          ({made: await change(booking, "adopt", given), news: [`Adopted ${titleOf(booking)}: it is yours.`]}),
    };
  });
}

/** @param {Reservation} booking */
function waive(booking) {
  /** @type {import("./change.js").Offer} */
  const offer = {
    terms: [make("p", {}, `${booking.user} gets ${su(booking.penalty)} back.`)],
    label: "Waive",
    async accept(given) {
      const made = await change(booking, "waive", given);
      return {made, news: [`Waived: ${titleOf(booking)} now costs ${su(made.cost)}.`]};
    },
  };
  offerInDialog(`Waive the penalty of ${titleOf(booking)}`, [], async () => offer);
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
