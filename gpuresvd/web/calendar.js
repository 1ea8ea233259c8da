// A week of hours with the GPUs that are free in each, in which a stretch is chosen by mouse, touch or keys.

import {
  clockText,
  dateText,
  day,
  hour,
  instantOf,
  now,
  overlap,
  spanOf,
  timeText,
  today,
  weekdayText,
  zoneName
} from "./clock.js";
import {make} from "./dom.js";

const hoursShown = 7 * 24;
/** @type {Record<string, number | undefined>} */
const steps = {
  ArrowUp: -1,
  ArrowDown: 1,
  ArrowLeft: -24,
  ArrowRight: 24,
  PageUp: -6,
  PageDown: 6
};

export class Calendar {
  /** In the order of time. */
  #cells = Array.from({length: hoursShown}, () => make("td", {role: "gridcell", tabindex: "-1"}));
  #headings = Array.from({length: 8}, () => make("th", {scope: "col"}));
  /** The wall time of the first hour. */
  #first = 0;
  /** The wall time of the hour at which the choice began, which may lie in another week. */
  #anchor = 0;
  #dragging = false;
  #awaitsSecondTap = false;
  #pointer = "";

  /**
   * @param {HTMLElement} grid
   * @param {(span: Span) => void} onChoice
   * @param {() => void} onEnter
   */
  constructor(grid, onChoice, onEnter) {
    this.onChoice = onChoice;
    this.onEnter = onEnter;
    const rows = Array.from(
        {length: 24},
        (_, row) => make(
            "tr", {}, make("th", {scope: "row"}, clockText(row * hour)),
            ...this.#cells.filter((_, at) => at % 24 === row)),
    );
    grid.append(make("thead", {}, make("tr", {}, ...this.#headings)), make("tbody", {}, ...rows));
    this.#cells.forEach((cell, at) => {
      cell.addEventListener("pointerdown", (event) => this.#press(at, event));
      cell.addEventListener("pointerenter", () => this.#dragging && this.#choose(at, true));
      cell.addEventListener("click", () => this.#tap(at));
      cell.addEventListener("keydown", (event) => this.#type(at, event));
      cell.addEventListener("focus", () => this.#makeTabStop(at));
    });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (this.#dragging = false));
  }

  /** @param {number} at */
  #wall(at) { return this.#first + at * hour; }

  /**
   * What is left of it. A clock change makes one empty, or two hours long.
   * @param {number} at
   * @returns {Span}
   */
  #span(at) { return {start: Math.max(now(), instantOf(this.#wall(at))), end: instantOf(this.#wall(at + 1))}; }

  /** @param {number} at */
  #isOpen(at) { return this.#span(at).start < this.#span(at).end; }

  /** @param {number} at */
  #makeTabStop(at) { this.#cells.forEach((cell, index) => (cell.tabIndex = index === at ? 0 : -1)); }

  /**
   * @param {number} at
   * @param {boolean} extend
   */
  #choose(at, extend) {
    if (!this.#isOpen(at)) return;
    if (!extend || this.#anchor === 0) this.#anchor = this.#wall(at);
    const walls = [this.#anchor, this.#wall(at)];
    this.onChoice({start: Math.max(now(), instantOf(Math.min(...walls))), end: instantOf(Math.max(...walls) + hour)});
  }

  /**
   * @param {number} at
   * @param {PointerEvent} event
   */
  #press(at, event) {
    this.#pointer = event.pointerType;
    if (event.pointerType !== "mouse" || event.button !== 0 || !this.#isOpen(at)) return;
    this.#dragging = true;
    this.#choose(at, event.shiftKey);
  }

  /**
   * A finger that drags must still scroll the page, so it taps twice instead. So does a screen reader.
   * @param {number} at
   */
  #tap(at) {
    if (this.#pointer !== "mouse" && this.#isOpen(at)) {
      this.#choose(at, this.#awaitsSecondTap);
      this.#awaitsSecondTap = !this.#awaitsSecondTap;
    }
    this.#pointer = "";
  }

  /**
   * @param {number} at
   * @param {KeyboardEvent} event
   */
  #type(at, event) {
    const step = steps[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (step) {
      const to = this.#cells[at + step] ? at + step : at;
      if (event.shiftKey && this.#cells[at].getAttribute("aria-selected") !== "true") this.#anchor = this.#wall(at);
      this.#cells[to].focus();
      if (event.shiftKey) this.#choose(to, true);
    } else if (event.key === " ") {
      this.#choose(at, event.shiftKey);
    } else if (event.key === "Enter") {
      if (this.#cells[at].getAttribute("aria-selected") !== "true") this.#choose(at, false);
      this.onEnter();
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Span | null} chosen */
  mark(chosen) {
    if (!chosen) {
      this.#awaitsSecondTap = false;
      this.#anchor = 0;
    }
    this.#cells.forEach(
        (cell, at) => cell.setAttribute("aria-selected", String(chosen !== null && overlap(chosen, this.#span(at)))));
  }

  /**
   * @param {number} first
   * @param {Availability} supply
   * @param {number} wanted GPUs.
   * @param {Span[]} own
   */
  draw(first, supply, wanted, own) {
    this.#first = first;
    this.#headings.forEach((heading, column) => {
      const wall = first + (column - 1) * day;
      heading.classList.toggle("today", column > 0 && wall === today());
      heading.replaceChildren(
          ...(column === 0 ? [zoneName(instantOf(first))] : [weekdayText(wall), make("br", {}), dateText(wall)]));
    });
    const timeline = supply.timeline.map((stretch) => ({...stretch, ...spanOf(stretch)}));
    this.#cells.forEach((cell, at) => {
      const span = this.#span(at);
      const stretches = timeline.filter((stretch) => overlap(stretch, span));
      const open = stretches.length > 0;
      const free = Math.min(...stretches.map((stretch) => stretch.free));
      const maintenance = stretches.some((stretch) => stretch.maintenance > 0);
      const mine = own.some((booking) => overlap(booking, span));
      const level = free < wanted ? "short" : free * 2 > supply.gpus ? "plenty" : "some";
      const label = [
        `${timeText(span.start)}: ${free} of ${supply.gpus} free`, maintenance && "maintenance", mine && "your booking"
      ];
      cell.textContent = open ? String(free) : "";
      cell.className = open ? [level, maintenance && "maintenance", mine && "mine"].filter(Boolean).join(" ") : "";
      cell.title = open ? label.filter(Boolean).join(", ") : "";
      cell.setAttribute("aria-label", cell.title || "past");
      cell.setAttribute("aria-disabled", String(!open));
    });
    if (!this.#cells.some((cell, at) => cell.tabIndex === 0 && this.#isOpen(at)))
      this.#makeTabStop(this.#cells.findIndex((_, at) => this.#isOpen(at)));
  }
}
