// Programs and gestures that have asked for approval. What the open mission asks for opens by itself.
//
// A card is built for one digest, and its buttons name that digest. Any change makes a new card, with new buttons.

import { byId, element, setText, showEach } from "../dom.js";
import { capital, moment } from "../format.js";
import { get, post } from "../link/api.js";
import { button, controls, deliberate, entry } from "../panels/controls.js";
import { picture } from "../panels/picture.js";
import { opener } from "../panels/verdict.js";
import { code } from "./listing.js";
import { closeReader, read, reading } from "./reader.js";

const SHORT_DIGEST = 12;
const REASON = { maxLength: 500, required: false };
const TONES = { pending: "caution", approved: "ready", declined: "quiet", revoked: "quiet" };

const [tab, rows, summons] = ["programs-tab", "approvals", "summons"].map(byId);
let approvals = [];
let status, announced;

const title = ({ kind, name }) => (name ? `${capital(kind)}: ${name}` : capital(kind));
const isUrgent = ({ state, mission_id }) =>
  state === "pending" && status.state === "running" && mission_id === status.mission.id;
const version = (approval) => JSON.stringify([approval, isUrgent(approval)]);

export function takeApprovals(head) {
  ({ approvals } = head);
  tab.hidden = !approvals.length && !head.has_workspace;
  tab.classList.toggle(
    "news",
    approvals.some(({ state }) => state === "pending"),
  );
  showEach(rows, approvals, JSON.stringify, (approval) => {
    const detail = `${approval.digest.slice(0, SHORT_DIGEST)} · ${moment(approval.asked_at)}`;
    return opener(TONES[approval.state], title(approval), capital(approval.state), detail, () => open(approval));
  });
}

export function showApprovals(state) {
  ({ status } = state);
  const shown = reading();
  if (shown?.digest) {
    const now = approvals.find(({ digest }) => digest === shown.digest);
    if (!now || (shown.isUnasked && !isUrgent(now))) closeReader();
    else if (version(now) !== shown.version) open(now, shown.isUnasked);
  }
  const urgent = approvals.find(isUrgent);
  if (urgent && version(urgent) !== announced && (!reading() || reading().isUnasked)) {
    announced = version(urgent);
    if (reading()?.version !== announced) open(urgent, true);
  }
  summons.hidden = !urgent;
  summons.classList.toggle("answered", Boolean(urgent) && reading()?.digest === urgent.digest);
  if (urgent) setText(summons, `Read the ${urgent.kind} that asks for approval`);
}

function open(brief, isUnasked = false) {
  const subject = { digest: brief.digest, version: version(brief), isUrgent: isUrgent(brief), isUnasked };
  read(subject, () => card(subject));
}

async function card(subject) {
  const path = `/v1/approvals/${subject.digest}`;
  const approval = await get(path);
  const { digest, kind, summary, source, skills, has_picture } = approval;
  const drawn = has_picture && (await picture(`${path}/picture.jpg`, `What the ${kind} means to do`));
  const claim = "The program drew this. What you approve is the code below.";
  return [
    element("h2", "", title(approval)),
    element("p", "detail", `${digest.slice(0, SHORT_DIGEST)} · ${standing(approval)}`),
    element("p", "", summary),
    drawn && element("figure", "", drawn, kind === "program" && element("figcaption", "", claim)),
    code(source),
    ...Object.entries(skills).flatMap(([name, text]) => [element("h3", "", `skills.${name}`), code(text)]),
    verdicts(approval, subject, (verb, body) => post(`${path}/${verb}`, body)), // Last: it is reached by reading.
  ];
}

function standing({ state, asked_at, by, decided_at, reason }) {
  if (state === "pending") return `Asked ${moment(asked_at)}`;
  return `${capital(state)} by ${by}, ${moment(decided_at)}${reason && `: ${reason}`}`;
}

function verdicts({ kind, state, once }, subject, send) {
  const decide = (verb, body) => send(verb, body).then(() => reading() === subject && closeReader());
  if (state === "approved") {
    const note = element("p", "detail", "If it is running, revoking it halts the robot.");
    return controls(
      button("Revoke", () => decide("revoke")),
      note,
    );
  }
  const label = subject.isUrgent ? "Approve: it moves at once" : "Approve for later";
  const scope = once
    ? "An approval lets it play this one time, while its mission waits."
    : `Once approved, exactly this ${kind} may move the robot, in any mission, until revoked.`;
  return controls(
    element("p", "detail", scope),
    (subject.isUrgent || !once) && deliberate(label, ({ stamp }) => decide("approve", { stamp })),
    state === "pending" && entry("Why not?", "Decline", (reason) => decide("decline", { reason }), REASON),
  );
}

summons.addEventListener("click", () => {
  const urgent = approvals.find(isUrgent);
  if (!urgent) return;
  if (reading()?.digest !== urgent.digest) open(urgent, true);
  byId("reader").scrollIntoView({ block: "start" });
});
