// Keeps the wanted replies fresh, one request at a time.

import { get } from "./api.js";

const SHORTEST_MS = 3_000;
const LONGEST_MS = 60_000;
// A reply rests this many times as long as it took, so it costs the scheduler at most 1%.
const REST = 100;

export class Poller {
  isPaused = false;
  #replies = new Map();
  #isBusy = false;
  #timer;
  // The quickest reply so far stands for the network's part, which costs the scheduler nothing.
  #quickest = Infinity;

  /**
   * `wanted()` lists URLs, the most urgent first, and may depend on the replies so far.
   * `pulse` is the one among them that costs nothing, and so is never slowed down.
   */
  constructor(wanted, pulse, onReply) {
    this.pulse = pulse;
    this.wanted = wanted;
    this.onReply = onReply;
    document.addEventListener("visibilitychange", () => this.wake());
  }

  reply(url) {
    return this.#replies.get(url);
  }

  /** How long the slowest of the wanted replies rests. */
  get period() {
    return Math.max(SHORTEST_MS, ...this.wanted().map((url) => this.reply(url)?.rest ?? 0));
  }

  refresh() {
    this.#replies.forEach((reply) => (reply.isOutdated = true));
    this.wake();
  }

  wake(delay = 0) {
    clearTimeout(this.#timer);
    if (delay < Infinity) this.#timer = setTimeout(() => this.#step(), delay);
  }

  #due(url) {
    const reply = this.reply(url);
    if (!reply || reply.isOutdated) return 0;
    return this.isPaused ? Infinity : reply.ended + reply.rest;
  }

  async #step() {
    if (this.#isBusy || document.hidden) return;
    const urls = this.wanted();
    for (const url of this.#replies.keys()) if (!urls.includes(url)) this.#replies.delete(url);
    const url = urls.reduce((best, each) => (this.#due(each) < this.#due(best) ? each : best));
    const wait = this.#due(url) - performance.now();
    if (wait > 0) return this.wake(wait);
    this.#isBusy = true;
    await this.#fetch(url);
    this.#isBusy = false;
    this.wake();
    this.onReply();
  }

  async #fetch(url) {
    const began = performance.now();
    const reply = await get(url);
    const ended = performance.now();
    if (reply.body) this.#quickest = Math.min(this.#quickest, ended - began);
    const cost = reply.body ? ended - began - this.#quickest : 0;
    // One slow reply may be chance. Two in a row are not.
    const steadyCost = url === this.pulse ? 0 : Math.min(cost, this.reply(url)?.cost ?? 0);
    const rest = Math.min(LONGEST_MS, Math.max(SHORTEST_MS, steadyCost * REST));
    // Through an outage the last answer stays on show. One that is known to be wrong goes.
    const kept = reply.error && reply.status !== 404 ? this.reply(url) : { at: Date.now() };
    this.#replies.set(url, { ...kept, error: "", ...reply, ended, cost, rest, isOutdated: false });
  }
}
