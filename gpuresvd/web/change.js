// Every change is first tried as a dry run, and can be confirmed only while what is shown is what would happen.

import {messageOf} from "./api.js";
import {button, fill, find, make, note, part} from "./dom.js";

/**
 * @typedef {object} Offer
 * @property {Content[]} terms
 * @property {string} [label] Of the button that accepts it.
 * @property {() => Promise<boolean>} [holds] Whether the terms have become no worse since they were shown.
 * @property {() => Promise<Content[]>} [accept] Makes the change, and says what was done.
 */

const typingPause = 200;

export function clearNews() { fill(part("done")); }

export class Offers {
  /** @type {Offer | null} */
  #shown = null;
  #asked = 0;
  /** @type {() => Promise<Offer>} */
  #draft = async () => ({terms: []});

  /**
   * @param {HTMLElement} terms
   * @param {HTMLButtonElement} confirm
   * @param {(error: unknown) => Content[]} explain
   */
  constructor(terms, confirm, explain = (error) => [note("bad", messageOf(error))]) {
    this.terms = terms;
    this.confirm = confirm;
    this.explain = explain;
    this.idleLabel = confirm.textContent;
  }

  /** @param {Offer} offer */
  show(offer) {
    this.#asked++;
    this.#shown = offer;
    fill(this.terms, ...offer.terms);
    this.confirm.textContent = offer.label ?? this.idleLabel;
    this.confirm.disabled = !offer.accept;
  }

  /**
   * Withdraws what is shown, and shows the new offer unless a later one has been asked for.
   * @param {() => Promise<Offer>} draft
   */
  async ask(draft) {
    this.show({terms: [make("p", {class: "hint"}, "Checking…")]});
    this.#draft = draft;
    const asked = this.#asked;
    await new Promise((resolve) => setTimeout(resolve, typingPause));
    if (asked !== this.#asked) return;
    const offer = await draft().catch((error) => ({terms: this.explain(error)}));
    if (asked === this.#asked) this.show(offer);
  }

  /** Says whether the change was made. */
  async accept() {
    const {accept, holds} = this.#shown ?? {};
    if (!accept) return false;
    this.show({terms: [make("p", {class: "hint"}, "One moment…")]});
    try {
      if (holds && !(await holds())) {
        const offer = await this.#draft();
        this.show(
            {...offer, terms: [note("bad", "Nothing was done, because this has changed meanwhile:"), ...offer.terms]});
        return false;
      }
      fill(part("done"), make("div", {}, ...(await accept())), button("Close", "", clearNews));
      return true;
    } catch (error) {
      this.show({terms: this.explain(error)});
      return false;
    } finally {
      dispatchEvent(new Event("changed"));
    }
  }
}

const dialog = find("dialog", HTMLDialogElement);
const offers = new Offers(part("dialog-preview"), find("dialog-confirm", HTMLButtonElement));
part("dialog-close").addEventListener("click", () => dialog.close());
part("dialog-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await offers.accept()) dialog.close();
});

/**
 * @param {string} title
 * @param {Content[]} fields
 * @param {() => Promise<Offer>} draft Called again when a field changes.
 */
export function offerInDialog(title, fields, draft) {
  part("dialog-title").textContent = title;
  part("dialog-fields").replaceChildren(make("div", {}, ...fields));
  part("dialog-fields").oninput = () => offers.ask(draft);
  offers.ask(draft);
  dialog.showModal();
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
