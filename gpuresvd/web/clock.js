// The cluster's time and zone, whatever the browser's are. Instants are seconds since 1970. So are "wall" times,
// which are what the cluster's clocks show, read as if in UTC.

export const hour = 3600;
export const day = 24 * hour;

let rules = [{from: 0, offset: 0, name: "UTC"}];
let skew = 0;

/** @param {Me} me */
export function setClock(me) {
  rules = me.zone.map((rule) => ({...rule, from: seconds(rule.from)}));
  skew = seconds(me.now) - Date.now() / 1000;
}

export function now() { return Math.floor(Date.now() / 1000 + skew); }

/** @param {string | null} text Null is never. */
export function seconds(text) { return text === null ? Infinity : Date.parse(text) / 1000; }

/**
 * @param {{start: string, end: string | null}} record
 * @returns {Span}
 */
export function spanOf(record) { return {start: seconds(record.start), end: seconds(record.end)}; }

/**
 * @param {Span} one
 * @param {Span} other
 */
export function overlap(one, other) { return Math.max(one.start, other.start) < Math.min(one.end, other.end); }

/** @param {number} time */
export function rfc3339(time) { return `${new Date(time * 1000).toISOString().slice(0, 19)}Z`; }

/** @param {number} time */
function ruleAt(time) { return rules.filter((rule) => rule.from <= time).pop() ?? rules[0]; }

/** @param {number} time */
export function zoneName(time) { return ruleAt(time).name; }

/** @param {number} time */
export function wallOf(time) { return time + ruleAt(time).offset; }

/**
 * The first instant at which the clocks show this or later.
 * @param {number} wall
 */
export function instantOf(wall) {
  const index = rules.findIndex((rule, at) => wall - rule.offset < (rules[at + 1]?.from ?? Infinity));
  return Math.max(wall - rules[index].offset, index > 0 ? rules[index].from : -Infinity);
}

/** The wall time of today's midnight. */
export function today() { return Math.floor(wallOf(now()) / day) * day; }

/**
 * @param {Intl.DateTimeFormatOptions} parts
 * @returns {(wall: number) => string}
 */
function wallFormat(parts) {
  const format = new Intl.DateTimeFormat("en-GB", {...parts, timeZone: "UTC"});
  return (wall) => format.format(wall * 1000);
}

export const weekdayText = wallFormat({weekday: "short"});
export const dateText = wallFormat({day: "numeric", month: "short"});
export const clockText = wallFormat({hour: "2-digit", minute: "2-digit", hourCycle: "h23"});

/** @param {number} wall */
function dayText(wall) { return `${weekdayText(wall)} ${dateText(wall)}`; }

/**
 * "Tue 5 Jan 09:00 PST".
 * @param {number} time
 */
export function timeText(time) {
  return time === Infinity ? "further notice" :
                             `${dayText(wallOf(time))} ${clockText(wallOf(time))}\u00a0${zoneName(time)}`;
}

/**
 * "Tue 5 Jan 09:00 to 17:00 PST".
 * @param {Span} span
 */
export function spanText({start, end}) {
  if (end === Infinity || zoneName(start) !== zoneName(end)) return `${timeText(start)} to ${timeText(end)}`;
  const [first, last] = [wallOf(start), wallOf(end)];
  const lastDay = dayText(first) === dayText(last) ? "" : `${dayText(last)} `;
  return `${dayText(first)} ${clockText(first)} to ${lastDay}${clockText(last)}\u00a0${zoneName(end)}`;
}

/**
 * "1 h 30 min".
 * @param {Span} span
 */
export function lengthText({start, end}) {
  const minutes = Math.ceil((end - start) / 60);
  return [minutes >= 60 && `${Math.floor(minutes / 60)} h`, minutes % 60 > 0 && `${minutes % 60} min`]
      .filter(Boolean)
      .join(" ");
}
