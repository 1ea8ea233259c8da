// Builds the page's elements. Text only ever becomes text nodes, so nobody's name can be markup.

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page has no #${id}.`);
  return found;
}

/** @param {string} id */
export function part(id) { return find(id, HTMLElement); }

/** @param {Content[]} contents */
function nodes(contents) { return contents.flatMap((content) => (content ? [content] : [])); }

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Content[]} contents
 */
export function make(tag, attributes, ...contents) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...nodes(contents));
  return element;
}

/**
 * Leaves the element alone if it would look the same, so that a refresh disturbs neither the focus, a selection nor a
 * screen reader. Hence a button's action may rest only on what is shown with it.
 * @param {HTMLElement} parent
 * @param {Content[]} contents
 */
export function fill(parent, ...contents) {
  const wanted = make("div", {}, ...contents).childNodes;
  if (wanted.length === parent.childNodes.length &&
      [...wanted].every((node, at) => node.isEqualNode(parent.childNodes[at])))
    return;
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("aria-label");
  parent.replaceChildren(...wanted);
  [...parent.querySelectorAll("button")].find((one) => one.getAttribute("aria-label") === focused)?.focus();
}

/**
 * @param {string} text
 * @param {string} subject For those who cannot see its row.
 * @param {() => void} act
 */
export function button(text, subject, act) {
  const element = make("button", {type: "button", "aria-label": `${text} ${subject}`.trim()}, text);
  element.addEventListener("click", act);
  return element;
}

/**
 * @param {"good" | "warning" | "bad"} tone
 * @param {Content[]} contents
 */
export function note(tone, ...contents) { return make("p", {class: `note ${tone}`}, ...contents); }

/** @param {Content[]} contents */
export function small(...contents) { return make("small", {}, ...contents); }

/**
 * @param {string} state
 * @param {string} tone
 */
export function badge(state, tone) { return make("span", {class: `badge ${tone}`}, state.replace("_", "-")); }

/**
 * @template Row
 * @param {Row[]} rows
 * @param {string} ifEmpty
 * @param {Record<string, (row: Row) => Content | Content[]>} columns By heading.
 */
export function table(rows, ifEmpty, columns) {
  if (rows.length === 0) return make("p", {class: "hint"}, ifEmpty);
  const cellsOf = (/** @type {Row} */ row) => Object.entries(columns).map(
      ([heading, cell]) => make("td", {"data-heading": heading}, make("div", {}, ...[cell(row)].flat())));
  return make(
      "table",
      {class: "list"},
      make("thead", {}, make("tr", {}, ...Object.keys(columns).map((heading) => make("th", {scope: "col"}, heading)))),
      make("tbody", {}, ...rows.map((row) => make("tr", {}, ...cellsOf(row)))),
  );
}

/** @param {number} value */
export function figure(value) {
  return (value + 0).toLocaleString(
      "en", Math.abs(value) < 1 ? {maximumSignificantDigits: 2} : {maximumFractionDigits: 2});
}

/** @param {number | null | undefined} amount */
export function su(amount) { return typeof amount === "number" ? `${figure(amount)}\u00a0SU` : "–"; }

/** @param {{gpus: number, class: string}} holder */
export function gpusText(holder) { return `${holder.gpus} ${holder.class} GPU${holder.gpus === 1 ? "" : "s"}`; }
