// Keeps the page connected while it is in view, and judges whether what it shows is live.

import { byId } from "../dom.js";
import { get } from "./api.js";
import { subscribe } from "./feed.js";
import { signIn, signInFromAddress, token } from "./token.js";
import { drop, lift, lose } from "./veil.js";

const STATE_PAUSE_MS = 100; // The daemon has a new edition by then, so the wait for it is the round trip.
const LIVE_MS = 1000;
const GIVE_UP_MS = 4000;
const RETRY_MS = 500;
const HOW_TO_SIGN_IN = "Open a login link, or scan its QR code. `navd token add NAME` on the robot makes one.";

let connection, retry, release;

/** `onConnect(access, connection)` opens the other sockets; `onState(state, roundTripMs)` draws. */
export function keepConnected(page) {
  const reconnect = () => {
    connection?.abort();
    clearTimeout(retry);
    if (!document.hidden) connect(page);
  };
  byId("login").addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(byId("link").value);
    event.target.reset();
    reconnect();
  });
  addEventListener("hashchange", () => signInFromAddress() && reconnect());
  document.addEventListener("visibilitychange", reconnect);
  signInFromAddress();
  reconnect();
}

export function signOut() {
  signIn("");
  location.reload();
}

async function connect(page) {
  const own = (connection = new AbortController());
  let patience;
  const waitAnew = () => {
    clearTimeout(patience);
    patience = setTimeout(() => own.abort(), GIVE_UP_MS);
  };
  const retryLater = () => {
    lose();
    retry = setTimeout(() => connect(page), RETRY_MS);
  };
  own.signal.addEventListener("abort", retryLater);
  waitAnew();

  let access;
  try {
    access = await get("/v1/access", own.signal);
  } catch (problem) {
    if (![401, 403].includes(problem.status)) return own.abort();
    own.signal.removeEventListener("abort", retryLater);
    const refusal =
      problem.status === 401
        ? `${token() && "That token is wrong, expired or revoked. "}${HOW_TO_SIGN_IN}`
        : problem.message;
    return drop("Sign in", `${refusal} STOP works without one.`, true);
  }
  const take = (state, _, askedAt) => {
    waitAnew();
    if ((release ??= state.status.release) !== state.status.release) return location.reload(); // It has another page.
    const roundTripMs = performance.now() - askedAt;
    const silentMs = state.status.stamp ? (state.now_ns - state.status.stamp[1]) / 1e6 : 0;
    if (silentMs > LIVE_MS) {
      return drop("Not live", "The daemon's control process is silent. If in doubt, use the hand remote.");
    }
    page.onState(state, roundTripMs);
    lift(LIVE_MS - (performance.now() - askedAt));
  };
  page.onConnect(access, own);
  subscribe("state", own, take, STATE_PAUSE_MS);
}
