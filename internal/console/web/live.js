// Follows the daemon while the tab can be seen.

import { call, messageOf, signedIn } from "./api.js";
import { redraw } from "./dom.js";

export const live = {
  /** @type {Overview | undefined} */
  overview: undefined,
  /** Why the overview is out of date, or "". */
  trouble: "",
};

let skew = 0;

/** The time by the daemon's clock. It stands still while the daemon is away, since renews cannot be seen. */
export const now = () => (live.trouble && live.overview ? live.overview.now : Date.now() + skew);

let wake = () => {};

/** Cuts a pause short. */
export const hurry = () => wake();
addEventListener("visibilitychange", hurry);
addEventListener("online", hurry);
addEventListener("storage", hurry);

/** @param {number} ms @returns {Promise<void>} */
const pause = (ms) =>
  new Promise((resolve) => {
    wake = resolve;
    if (ms < Infinity) setTimeout(resolve, ms);
  });

/** @param {() => void} changed */
export async function follow(changed) {
  for (let failures = 0; ; ) {
    if (!signedIn()) Object.assign(live, { overview: undefined, trouble: "" });
    if (!signedIn() || document.hidden) {
      // A tab that closes is hidden first, and Chromium sends the images that are drawn then as pings.
      if (!signedIn()) redraw();
      await pause(Infinity);
      continue;
    }
    try {
      /** @type {Overview} */
      const overview = await call(`overview?seen=${live.trouble ? "" : (live.overview?.lastSeq ?? "")}`, {}, 12_000);
      Object.assign(live, { overview, trouble: "" });
      [skew, failures] = [overview.now - Date.now(), 0];
      changed();
      await pause(400 + 2 * overview.status.devices.length); // A large fleet costs more to list.
    } catch (error) {
      live.trouble = messageOf(error);
      redraw();
      if (signedIn()) await pause(Math.min(5000, 500 * ++failures));
    }
  }
}
