// The view in which a booking is chosen, priced and made.

import {get, getOrRefusal, messageOf, post, Refusal} from "./api.js";
import {Calendar} from "./calendar.js";
import {Offers} from "./change.js";
import {
  dateText,
  day,
  hour,
  instantOf,
  lengthText,
  now,
  overlap,
  rfc3339,
  seconds,
  spanOf,
  spanText,
  timeText,
  today,
  wallOf
} from "./clock.js";
import {button, figure, fill, find, gpusText, make, note, part, small, su} from "./dom.js";
import {byStart, sbatchLine} from "./reservations.js";

const week = 7 * day;
const nextShown = 3;
const form = find("booking", HTMLFormElement);
const from = find("from", HTMLInputElement);
const until = find("until", HTMLInputElement);
const offers = new Offers(part("quote"), find("book", HTMLButtonElement), explain);
const calendar = new Calendar(part("calendar"), choose, () => part("name").focus());

let weeksAhead = 0;
let gpuClass = "";
/** @type {Span | null} */
let chosen = null;
/** @type {{me: Me, first: number, supplies: Availability[], own: Reservation[]} | null} */
let shown = null;

/** The form's fields that are filled in, which have the names of the daemon's arguments. */
function fields() {
  return Object.fromEntries(
      [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]).filter(([, value]) => value));
}

/** @param {Reservation} booking */
async function budgetLine(booking) {
  /** @type {Balance[] | Refusal} */
  const balances = await getOrRefusal("balance", {workspace: booking.workspace, at: booking.start});
  if (balances instanceof Refusal) return null;
  const [balance] = balances;
  const ownBudget = !booking.team && balance.member.left !== null;
  const left = (ownBudget ? balance.member : balance.pool)?.left ?? null;
  return left !== null && !booking.occurrences &&
      small(`Leaves ${su(left - (booking.cost ?? 0))} ${ownBudget ? "of your budget" : "in the pool"}.`);
}

/**
 * What the form may hold out of sight.
 * @param {Reservation} booking
 */
function settingsLine(booking) {
  const settings = [
    booking.name && `named ${booking.name}`,
    booking.team && "for the team",
    booking.keep && "kept while idle",
    !part("payer").hidden && `in workspace ${booking.workspace}`,
  ].filter(Boolean);
  return settings.length > 0 && small(settings.join(" · "));
}

/** Only the class and the number of GPUs stay, which the calendar shows. */
function startOver() {
  const gpus = find("gpus", HTMLInputElement);
  const count = gpus.value;
  form.reset();
  gpus.value = count;
  choose(null);
  draw();
}

/**
 * @param {Span} span
 * @returns {Promise<import("./change.js").Offer>}
 */
async function draft(span) {
  const typed = {...fields(), class: gpuClass};
  const request = () => ({...typed, start: span.start <= now() ? "now" : rfc3339(span.start), end: rfc3339(span.end)});
  /** @type {Change} */
  const booking = await post("reservations", {...request(), dry_run: true});
  const price = su(booking.max_price);
  const series = booking.occurrences ? `, ${booking.occurrences.length} times` : "";
  return {
    terms: [
      make("p", {class: "price"}, price),
      make(
          "p", {}, `${gpusText(booking)} for ${lengthText(spanOf(booking))}${series}`, small(spanText(spanOf(booking))),
          settingsLine(booking), await budgetLine(booking)),
    ],
    label: `Book for ${price}`,
    agreed: {max_price: booking.max_price},
    async accept(given) {
      /** @type {Change} */
      const made = await post("reservations", {...request(), ...given});
      const title = made.name ? `${made.name} (booking ${made.id})` : `booking ${made.id}`;
      const news = [
        make(
            "p", {},
            `You have ${title}: ${gpusText(made)}, ${spanText(spanOf(made))}${series}. Submit jobs to it with:`),
        sbatchLine(made)
      ];
      return {made, news};
    },
  };
}

/**
 * @param {unknown} error
 * @returns {Content[]}
 */
function explain(error) {
  const next = error instanceof Refusal && error.code === "capacity_physical" && error.notBefore;
  return [
    note("bad", messageOf(error)), next && button(`Move to ${timeText(seconds(next))}`, "", () => moveTo(seconds(next)))
  ];
}

function price() {
  const span = chosen;
  calendar.mark(span);
  if (!span)
    offers.show({terms: [make("p", {class: "hint"}, "Choose a time to see the price.")]});
  else if (span.end <= Math.max(span.start, now()))
    offers.show({terms: [note("bad", "The end must lie after the start, and in the future.")]});
  else
    offers.ask(() => draft(span));
}

/** @param {number | undefined} time */
function inputValue(time) { return time === undefined ? "" : rfc3339(wallOf(time)).slice(0, 16); }

/** @param {Span | null} span */
function choose(span) {
  chosen = span;
  from.value = inputValue(span?.start);
  until.value = inputValue(span?.end);
  price();
}

function chosenLength() { return chosen && chosen.end > chosen.start ? chosen.end - chosen.start : hour; }

/** @param {number} ahead */
function turnTo(ahead) {
  if (ahead === weeksAhead) return;
  weeksAhead = ahead;
  dispatchEvent(new Event("changed"));
}

/** @param {number} start */
function moveTo(start) {
  choose({start, end: start + chosenLength()});
  turnTo(Math.max(0, Math.floor((wallOf(start) - today()) / week)));
  part("quote").focus({preventScroll: true});
}

/** @returns {Promise<import("./change.js").Offer>} */
async function findEarliest() {
  const shape =
      Object.entries(fields()).filter(([name]) => ["gpus", "nodes", "cpus", "mem", "constraint"].includes(name));
  /** @type {Availability[]} */
  const [{earliest}] = await get(
      "availability", {...Object.fromEntries(shape), class: gpuClass, duration: `${chosenLength()}s`, days: 1});
  if (earliest) moveTo(seconds(earliest));
  // After a move this is not shown, because a later offer has been asked for.
  return {terms: [note("bad", "No slot is known for this. Ask for less, or for another class.")]};
}

/** @param {EventTarget | null} edited */
function readTimes(edited) {
  const [start, end] = [from, until].map((input) => (input.value ? instantOf(input.valueAsNumber / 1000) : NaN));
  if (edited === from && !Number.isNaN(start)) {
    chosen = {start, end: start + chosenLength()};
    until.value = inputValue(chosen.end);
  } else {
    chosen = Number.isNaN(start + end) ? null : {start: chosen?.start ?? start, end};
  }
}

function draw() {
  const supply = shown?.supplies.find((one) => one.class === gpuClass);
  if (!shown || !supply) return;
  const own = shown.own.filter((one) => one.class === gpuClass).map(spanOf);
  calendar.draw(shown.first, supply, Number(fields().gpus ?? 1), own);
  calendar.mark(chosen);
  find("last-day", HTMLInputElement).disabled = !fields().repeat;
  find("per-user", HTMLInputElement).disabled = !fields().team;
  const mayKeep = shown.me.workspaces.some((one) => one.manager && one.name === fields().workspace);
  part("keep").hidden = find("keep-idle", HTMLInputElement).disabled = !mayKeep;
}

/** @param {Availability} supply */
function classChoice(supply) {
  const radio = make("input", {type: "radio", name: "class", value: supply.class});
  radio.checked = supply.class === gpuClass;
  return make(
      "label", {}, radio,
      make(
          "span", {}, supply.class,
          small(`${supply.gpus} GPUs`, make("span", {class: "rate"}, `${figure(supply.rate)} SU/h each`))));
}

/** @param {Reservation} booking */
function nextLine(booking) {
  return make(
      "li", {}, make("b", {}, booking.name ?? `booking ${booking.id}`), ` · ${gpusText(booking)}`,
      small(spanText(spanOf(booking))));
}

/** @param {Me} me */
export async function loadBook(me) {
  const first = today() + weeksAhead * week;
  const days = {start: instantOf(first), end: instantOf(first + week)};
  /** @type {[Availability[], Reservation[], MaintenanceWindow[]]} */
  const [supplies, reservations, windows] = await Promise.all([
    get("availability", {start: rfc3339(days.start)}),
    get("reservations", {user: me.user}),
    get("maintenance"),
  ]);
  const own = reservations.filter((one) => one.kind === "booking").sort(byStart);
  return () => {
    shown = {me, first, supplies, own};
    if (!supplies.some((supply) => supply.class === gpuClass))
      gpuClass = [...supplies].sort((one, other) => other.gpus - one.gpus)[0]?.class ?? "";
    const workspaces = [...me.workspaces].sort((one, other) => Number(other.default) - Number(one.default));
    fill(part("paying-workspace"), ...workspaces.map(({name}) => make("option", {value: name}, name)));
    part("payer").hidden = workspaces.length < 2;
    fill(part("classes"), ...supplies.map(classChoice));
    fill(part("week"), `${dateText(first)} – ${dateText(first + 6 * day)}`);
    find("earlier", HTMLButtonElement).disabled = weeksAhead === 0;
    fill(
        part("windows"),
        ...windows.filter((one) => overlap(spanOf(one), days))
            .map(
                (one) => make(
                    "li", {},
                    `${one.kind === "maintenance" ? "Maintenance" : "Set aside"} on ${one.nodes}: ${
                        spanText(spanOf(one))}.`)),
    );
    part("next").hidden = own.length === 0;
    fill(part("next-list"), ...own.slice(0, nextShown).map(nextLine));
    draw();
  };
}

part("earlier").addEventListener("click", () => turnTo(Math.max(0, weeksAhead - 1)));
part("later").addEventListener("click", () => turnTo(weeksAhead + 1));
part("earliest").addEventListener("click", () => offers.ask(findEarliest));
part("book-view").addEventListener("input", ({target}) => {
  if (target instanceof HTMLInputElement && target.name === "class") gpuClass = target.value;
  if (target === from || target === until) readTimes(target);
  draw();
  price();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await offers.accept()) startOver();
});
price();
