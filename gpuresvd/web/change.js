// Every change is first tried as a dry run, and can be confirmed only while what is shown is what would happen.

import {messageOf, Refusal} from "./api.js";
import {button, fill, find, make, note, part, small} from "./dom.js";

/**
 * @typedef {object} Offer
 * @property {Content[]} terms
 * @property {string} [label] Of the button that accepts it.
 * @property {Arguments} [agreed] The price and the jobs that the terms name. The daemon refuses anything worse.
 * @property {(given: Arguments) => Promise<{made: Change, news: Content[]}>} [accept] Makes the change with these
 *     arguments besides its own, and says what was done.
 */

const typingPause = 200;
// The second click of a double click must not accept a new price.
const doubleClickPause = 700;
/** @type {Record<string, string | undefined>} */
const reasonsToAskAgain = {
  price_too_high: "Nothing was done, because the price has risen. This is the new price:",
  jobs_changed: "Nothing was done, because a job has started meanwhile:",
  idempotency_key_used: "Your earlier change, which got no answer, was made after all. This one has not been made:"
};

export function clearNews() { fill(part("done")); }

/**
 * It stays the same until a change is known to have been made under it, so no press after a lost answer makes a second.
 * The browser stores it meanwhile, because the user may reload the page, or have to log in again.
 */
class IdempotencyKey {
  /** @type {string | null} */
  #value = null;

  /** @param {string} owner */
  constructor(owner) { this.storedAs = `gpuresv-key-${owner}`; }

  use() {
    this.#value ??= localStorage.getItem(this.storedAs) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    localStorage.setItem(this.storedAs, this.#value);
    return this.#value;
  }

  renew() {
    this.#value = null;
    localStorage.removeItem(this.storedAs);
  }
}

/** @param {string} text */
function hint(text) { return {terms: [make("p", {class: "hint"}, text)]}; }

export class Offers {
  /** @type {Offer | null} */
  #shown = null;
  #asked = 0;
  /** @type {() => Promise<Offer>} */
  #draft = async () => ({terms: []});
  #key;
  /** Meanwhile the button is off, and what is asked for waits. */
  underWay = false;

  /**
   * @param {HTMLElement} terms
   * @param {HTMLButtonElement} confirm
   * @param {(error: unknown) => Content[]} explain
   */
  constructor(terms, confirm, explain = (error) => [note("bad", messageOf(error))]) {
    this.terms = terms;
    this.confirm = confirm;
    this.explain = explain;
    this.#key = new IdempotencyKey(confirm.id);
    this.idleLabel = confirm.textContent;
  }

  /**
   * @param {Offer} offer
   * @param {Content[]} preface
   */
  #draw(offer, preface = []) {
    if (this.underWay) return;
    this.#shown = offer;
    fill(this.terms, ...preface, ...offer.terms);
    this.confirm.textContent = offer.label ?? this.idleLabel;
    this.confirm.disabled = !offer.accept;
  }

  /** @param {Offer} offer */
  show(offer) {
    this.#asked++;
    this.#draft = async () => offer;
    this.#draw(offer);
  }

  /**
   * Withdraws what is shown, and shows the new offer unless a later one has been asked for.
   * @param {() => Promise<Offer>} draft
   * @param {Content[]} preface
   */
  async ask(draft, preface = [], pause = typingPause) {
    this.#draft = draft;
    const asked = ++this.#asked;
    if (this.underWay) return;
    this.#draw(hint("Checking…"));
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (asked !== this.#asked) return;
    const offer = await draft().catch((error) => ({terms: this.explain(error)}));
    if (asked === this.#asked) this.#draw(offer, preface);
  }

  /**
   * @param {unknown} error
   * @param {Offer | null} offer Null if something has been edited since it was accepted.
   */
  #showFailure(error, offer) {
    const code = error instanceof Refusal ? error.code : "";
    if (code === "idempotency_key_used") this.#key.renew();
    const reason = reasonsToAskAgain[code];
    if (reason) return this.ask(this.#draft, [note("bad", reason)], doubleClickPause);
    if (!offer) return this.ask(this.#draft, [note("bad", messageOf(error))]);
    if (code !== "ServiceUnavailable") return this.#draw({terms: this.explain(error)});
    // It is not priced again, because a booking that was made would stand in its own way.
    this.#draw(offer, [note("bad", `${messageOf(error)} It is safe to press again: it cannot be made twice.`)]);
  }

  /** Says whether the change was made. */
  async accept() {
    const offer = this.#shown;
    if (!offer?.accept) return false;
    this.#draw(hint("One moment…"));
    this.underWay = true;
    const asked = ++this.#asked;
    try {
      const {made, news} = await offer.accept({...offer.agreed, idempotency_key: this.#key.use()})
                               .finally(() => (this.underWay = false));
      this.#key.renew();
      const repeat = made.repeated && small("This had been done already, and was not done again.");
      fill(part("done"), make("div", {}, ...news, repeat), button("Close", "", clearNews));
      return true;
    } catch (error) {
      this.#showFailure(error, asked === this.#asked ? offer : null);
      return false;
    } finally {
      dispatchEvent(new Event("changed"));
    }
  }
}

const dialog = find("dialog", HTMLDialogElement);
const offers = new Offers(part("dialog-preview"), find("dialog-confirm", HTMLButtonElement));

export function closeDialog() { dialog.close(); }

function openDialog() {
  if (!dialog.open && part("logged-out").hidden) dialog.showModal();
}

part("dialog-close").addEventListener("click", closeDialog);
part("dialog-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  // A failure is shown even if the dialog was closed while the change was under way.
  if (await offers.accept())
    closeDialog();
  else
    openDialog();
});

/**
 * @param {string} title
 * @param {Content[]} fields
 * @param {() => Promise<Offer>} draft Called again when a field changes.
 */
export function offerInDialog(title, fields, draft) {
  // The outcome of one change must not appear under the title of another.
  if (offers.underWay) return openDialog();
  part("dialog-title").textContent = title;
  part("dialog-fields").replaceChildren(make("div", {}, ...fields));
  part("dialog-fields").oninput = () => offers.ask(draft);
  offers.ask(draft);
  openDialog();
  dialog.querySelector("input")?.select();
}

/**
 * @param {string} title
 * @param {(by: string) => Promise<Offer>} draft
 */
export function offerExtension(title, draft) {
  const by = make("input", {id: "by", value: "1h", required: ""});
  offerInDialog(title, [make("label", {}, "By how long, such as 30m, 2h or 1d", by)], () => draft(by.value));
}
