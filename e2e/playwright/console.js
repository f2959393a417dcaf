// Usage: console.js CHROME SCENARIO. Uses the web console as a person would, and fails at the first surprise.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`;

/** @param {...string} args @returns {Promise<any>} */
const simlock = async (...args) => JSON.parse((await promisify(execFile)("simlock", [...args, "--json"])).stdout);

/** @param {string} holder @param {...string} flags */
const lease = (holder, ...flags) => simlock("lease", "--detach", "--platform", "browser", "--agent-id", holder, ...flags);

/** @param {Page} page @param {string} name */
const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();

/** @param {Page} page @param {string} verb @param {string} subject */
async function act(page, verb, subject) {
  await page.getByRole("button", { name: `${verb} ${subject}` }).click();
  await page.getByRole("dialog").getByRole("button", { name: verb }).click();
}

const [executablePath, scenario] = process.argv.slice(2);
// rebound.test stands in for a name whose owner has pointed it at this machine.
const browser = await chromium.launch({ executablePath, timeout: 0, args: ["--host-resolver-rules=MAP rebound.test 127.0.0.1"] });

/** @type {string[]} */
const faults = [];

/** Opens a link in a browser that has seen no other. @param {string} url */
async function open(url) {
  const page = await (await browser.newContext()).newPage();
  page.context().setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  await page.goto(url);
  return page;
}

/** It needs room for two browsers. */
async function host() {
  const { url } = await simlock("console", "--print");
  const page = await open(url);
  await page.getByText("No device is leased").waitFor();
  assert.doesNotMatch(page.url(), /slk_/);

  const first = await lease(markup, "--label", markup);
  await page.getByRole("heading", { name: markup }).waitFor();
  await page.waitForFunction(() => /** @type {HTMLImageElement | null} */ (document.querySelector(".screen img"))?.naturalWidth);
  await aClosingPageLoadsNothing(page);
  await onlyWatchedScreensAreCaptured(page);
  await aWaiterIsExplainedAndCancelled(page);
  await aViewerOnlyLooks(url, first.lease.id);
  await otherSitesAreKeptOut(page, first.lease.id);

  await simlock("daemon", "stop");
  await page.getByRole("alert").getByText("will catch up").waitFor();
  await simlock("daemon", "start");
  await page.getByRole("alert").waitFor({ state: "detached" });
  await goTo(page, "Devices");
  await act(page, "Release", "the lease of second");
  await page.getByRole("heading", { name: "second" }).waitFor({ state: "detached" });
  assert.deepEqual((await simlock("status")).leases.map((/** @type {{id: string}} */ { id }) => id), [first.lease.id]);

  await page.keyboard.press("4");
  await page.getByText("The lease of second was released").waitFor();
  await page.getByRole("searchbox").fill("ONERROR");
  await page.getByText("The lease of second was released").waitFor({ state: "detached" });
  await page.getByText(`${markup} got a browser`).waitFor();
  await goTo(page, "Usage");
  await page.getByRole("rowheader", { name: markup }).waitFor();
  await page.getByText("The event log reaches back only").waitFor();

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
}

/** It needs a gateway with one worker, called mini. */
async function fleet() {
  const page = await open((await simlock("console", "--print")).url);
  await goTo(page, "Workers");
  await act(page, "Drain", "mini");
  await page.getByText("Drained", { exact: true }).waitFor();
  const granted = lease("patient");
  await goTo(page, "Queue");
  await page.getByText("disconnected or drained").waitFor();
  await goTo(page, "Workers");
  await act(page, "Resume", "mini");
  await granted;

  await goTo(page, "Devices");
  await page.getByAltText("The screen of patient").waitFor();
  await page.getByRole("link", { name: "held for" }).click();
  await page.getByLabel("Worker").selectOption({ label: "mini" });
  await page.getByText("patient got a browser").waitFor();
  await goTo(page, "Devices");
  await act(page, "Release", "the lease of patient");
  await page.getByText("No device is leased").waitFor();
  await goTo(page, "Usage");
  await page.getByRole("rowheader", { name: "mini" }).waitFor();
}

/** It leaves between two polls, when hiding wakes the page. An image loaded then would break the policy. @param {Page} page */
async function aClosingPageLoadsNothing(page) {
  await page.waitForEvent("requestfinished", (request) => request.url().includes("overview"));
  await page.reload();
  await page.getByAltText(`The screen of ${markup}`).waitFor();
}

/** @param {Page} page */
async function onlyWatchedScreensAreCaptured(page) {
  /** @type {string[]} */
  const captured = [];
  page.on("request", (request) => request.url().endsWith("screenshot") && captured.push(request.postDataJSON().leaseId));
  /** @param {boolean} value */
  const hide = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true }); // A headless tab is never hidden.
      dispatchEvent(new Event("visibilitychange"));
    }, value);

  await page.setViewportSize({ width: 390, height: 560 });
  const { lease: below } = await lease("second");
  await page.getByRole("heading", { name: "second" }).waitFor();
  await page.waitForRequest(/screenshot/);
  await hide(true);
  await page.getByRole("heading", { name: "second" }).scrollIntoViewIfNeeded();
  await page.evaluate(() => dispatchEvent(new Event("redraw")));
  await simlock("status");
  assert.ok(!captured.includes(below.id), "a screen that nobody could see was captured");
  await hide(false);
  await page.getByAltText("The screen of second").waitFor();
  await page.setViewportSize({ width: 1280, height: 800 });
}

/** @param {Page} page */
async function aWaiterIsExplainedAndCancelled(page) {
  const refused = assert.rejects(lease("third"), /CANCELLED/);
  await goTo(page, "Queue");
  await page.getByText(`Held by ${markup}, second`).waitFor();
  await page.getByRole("button", { name: "Cancel the request of third" }).press("Enter");
  await page.keyboard.press("Enter"); // The harmless answer has the focus.
  assert.equal((await simlock("status")).queueDepth, 1);
  await act(page, "Cancel", "the request of third");
  await refused;
  await page.getByText("Nobody is waiting").waitFor();
}

/** @param {string} usedLink @param {string} leaseId */
async function aViewerOnlyLooks(usedLink, leaseId) {
  const page = await open(usedLink);
  await page.getByRole("alert").getByText("used up").waitFor();
  await page.getByLabel("token").fill((await simlock("token", "create", "--role", "viewer")).secret);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "second" }).waitFor();
  assert.equal(await page.getByRole("button", { name: "Release" }).count(), 0);
  const refusal = await page.evaluate(`import("./api.js").then((api) => api.call("lease.release", { leaseId: "${leaseId}" })).catch((error) => error.code)`);
  assert.equal(refusal, "FORBIDDEN");
  await page.context().close();
}

/** @param {Page} signedIn @param {string} leaseId */
async function otherSitesAreKeptOut(signedIn, leaseId) {
  const home = new URL(".", signedIn.url());
  /** @type {(string | undefined)[]} */
  const cookies = [];
  const other = createServer((request, response) => {
    cookies.push(request.headers.cookie);
    response.setHeader("Content-Type", "text/html");
    response.end(`<iframe src="${home}"></iframe>`);
  }).listen(0, "127.0.0.1");
  await once(other, "listening");

  /** Runs in the page, and returns how each try ended. @param {[string, string]} target */
  async function meddle([base, leaseId]) {
    const ends = [];
    for (const mode of /** @type {RequestMode[]} */ (["cors", "no-cors"])) {
      for (const call of ["overview", "lease.release"]) {
        ends.push(await fetch(`${base}api/${call}`, { method: "POST", mode, credentials: "include", body: JSON.stringify({ leaseId }) }).then(({ status }) => status, () => 0));
      }
    }
    return [...ends, localStorage.length];
  }
  const page = await signedIn.context().newPage();
  await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (other.address()).port}/`);
  assert.deepEqual(await page.evaluate(meddle, [home.href, leaseId]), [0, 0, 0, 0, 0]);
  assert.equal(page.frames()[1].url(), "chrome-error://chromewebdata/");
  assert.deepEqual(cookies.filter(Boolean), []);
  await page.goto(`http://rebound.test:${home.port}/`);
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.deepEqual(await page.evaluate(meddle, ["./", leaseId]), [401, 401, 401, 401, 0]);
  await page.close();
  other.close();
}

try {
  await { host, fleet }[scenario]();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(error, faults, await browser.contexts()[0]?.pages()[0]?.locator("body").innerText());
  process.exitCode = 1;
}
await browser.close();
process.exit();
