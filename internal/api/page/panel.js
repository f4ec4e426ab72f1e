import { Failure } from "./api.js";
import { $, element, render } from "./dom.js";
import { moment, utc } from "./text.js";

/** These say that there is nothing to show. After any other failure, what was shown before is still of use. */
const denials = new Set(["not_found", "not_kept", "bad_request", "no_route"]);

/** @typedef {{children: import("./dom.js").Child[], answer?: Freshness}} Drawing */

/**
 * A Panel is a part of the page that shows the answer to one question, and keeps it up to date.
 * It never shows the answer to another question, nor an old answer as if it were new.
 */
export class Panel {
  #content;
  #notice = element("p", { class: "notice", role: "status" });
  #everyMillis;
  /** @type {string | undefined} */
  #question;
  /** @type {symbol | undefined} stands for the request under way */
  #request;
  #dueAt = 0;
  /** @type {Date | undefined} */
  #answeredAt;

  /**
   * @param {string} selector of a section with an element of the class "content"
   * @param {number} everyMillis
   */
  constructor(selector, everyMillis = 0) {
    this.#content = $(`${selector} .content`);
    this.#content.before(this.#notice);
    this.#everyMillis = everyMillis;
  }

  /**
   * show asks at once if the question is a new one, and otherwise when a refresh is due.
   * @param {string} question all that the answer depends on
   * @param {() => Promise<Drawing>} ask
   */
  async show(question, ask) {
    if (question !== this.#question) this.clear(question);
    if (this.#request || performance.now() < this.#dueAt) return;
    const request = Symbol();
    this.#request = request;
    try {
      const drawing = await ask();
      if (request === this.#request) this.#draw(drawing);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (request === this.#request) this.#fail(error);
    } finally {
      if (request === this.#request) this.#request = undefined;
    }
  }

  /** @param {string} [question] the one that comes next */
  clear(question) {
    this.#question = question;
    this.#request = this.#answeredAt = undefined;
    this.#dueAt = 0;
    render(this.#content);
    this.#tell("");
  }

  /** @param {Drawing} drawing */
  #draw({ children, answer }) {
    this.#answeredAt = new Date();
    this.#dueAt = performance.now() + this.#everyMillis;
    render(this.#content, ...children);
    this.#tell(answer?.as_of ? `This is from a copy that may lack what came after ${utc(answer.as_of)} UTC.` : "");
  }

  /** @param {Failure} failure */
  #fail(failure) {
    if (denials.has(failure.code)) {
      this.#answeredAt = undefined;
      this.#dueAt = performance.now() + this.#everyMillis;
      render(this.#content);
      this.#tell(failure.message, "denied");
    } else {
      this.#tell(`${this.#answeredAt ? `These figures are from ${moment(this.#answeredAt)}.` : "Not known just now."} ${failure.message}`);
    }
  }

  /**
   * @param {string} doubt why the content cannot be taken as it stands, if so
   * @param {"old" | "denied"} kind the class that it then has
   */
  #tell(doubt, kind = "old") {
    render(this.#notice, doubt);
    this.#content.className = doubt ? `content ${kind}` : "content";
  }
}
