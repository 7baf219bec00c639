// What an operator can ask for. A step towards motion echoes the stamp of the state that was on the screen, so it is
// void if a stop came after that.

import { byId, setText } from "../dom.js";
import { post } from "../link/api.js";
import { isLive } from "../link/veil.js";
import { attempt, tell } from "./notice.js";

/** When each is offered. Clear, arm and resume keep places of their own, since they are three separate acts. */
const OFFERED = {
  clear: ({ state }) => state === "latched",
  arm: ({ state, mission }) => state === "disarmed" && !mission?.shadow,
  resume: ({ state }) => state === "paused",
  pause: ({ state }) => state === "running",
  cancel: ({ mission }) => Boolean(mission),
  disarm: ({ state, faults }) =>
    ["armed", "paused", "running"].includes(state) || faults.some(({ code }) => code === "arms_held"), // It lowers them.
  stand: ({ state }) => state === "disarmed",
  sit: ({ state, robot }) => state === "disarmed" && robot.can_sit,
};
const WORDING = {
  instruction: ["Instruction", "Tell the robot where to go", "Start"],
  question: ["Question", "What should it find out?", "Ask"],
  correction: ["Correction", "Say what to do instead", "Correct"],
};
const UNSTAMPED = ["pause", "cancel", "disarm"];

const buttons = [...document.querySelectorAll("[data-verb]")];
const [steps, composer, words, send, purpose] = ["steps", "composer", "words", "send", "purpose"].map(byId);
const [outdated, outdatedWhy, reuse] = ["outdated", "outdated-why", "reuse"].map(byId);
const pending = new Set();
let status;
let draft; // While there is text: the id of the mission that it corrects, or none if it starts one.

const question = () => (purpose.hidden ? undefined : purpose.value || undefined); // Its profile.
const isOutdated = () => Boolean(draft) && draft.missionId !== status.mission?.id;

export function showActions(state) {
  status = state.status;
  render();
}

function render() {
  if (!status) return;
  for (const button of buttons) {
    const { verb } = button.dataset;
    const isOffered = OFFERED[verb](status);
    const isStep = button.parentElement === steps;
    button.disabled = !isOffered || !isLive() || pending.has(verb);
    button.hidden = !isOffered && !isStep;
    button.classList.toggle("primary", isOffered && isStep);
    if (verb === "resume") button.classList.toggle("absent", !status.mission);
  }
  steps.hidden = !["clear", "arm", "resume"].some((verb) => OFFERED[verb](status));
  composer.hidden = !["armed", "running", "paused"].includes(status.state);
  purpose.hidden = status.state !== "armed" || status.planner.name.startsWith("offline planner"); // That one cannot see.
  const [name, placeholder, label] = WORDING[status.mission ? "correction" : question() ? "question" : "instruction"];
  Object.assign(words, { ariaLabel: name, placeholder });
  setText(send, label);
  send.classList.toggle("primary", !status.mission);
  send.disabled = !isLive() || pending.has("send") || isOutdated();
  outdated.hidden = composer.hidden || pending.has("send") || !isOutdated();
  setText(outdatedWhy, draft?.missionId ? "The mission that you were correcting has ended." : "A mission has started.");
  setText(reuse, status.mission ? "Use as a correction" : "Use for a new mission");
}

/** Text keeps the purpose that it had at its first letter, whatever becomes of the mission meanwhile. */
function noteDraft() {
  draft = words.value ? (draft ?? { missionId: status?.mission?.id }) : undefined;
  render();
}

function reuseDraft() {
  draft = undefined;
  noteDraft();
  words.focus();
}

async function ask(name, path, body) {
  pending.add(name);
  render();
  const answer = await attempt(() => post(path, body));
  pending.delete(name);
  render();
  return answer;
}

async function act({ currentTarget, detail: clicks }) {
  if (clicks > 1) return; // The first click may have brought another button under the pointer.
  const { verb } = currentTarget.dataset;
  const path = verb === "cancel" ? `/v1/missions/${status.mission.id}/cancel` : `/v1/${verb}`;
  const answer = await ask(verb, path, UNSTAMPED.includes(verb) ? {} : { stamp: status.stamp });
  if (answer?.blind_ring_m) tell(`Unseen floor within ${answer.blind_ring_m} m of the robot is taken on your word.`);
}

async function submit(event) {
  event.preventDefault();
  const { mission, stamp } = status;
  const text = words.value;
  if (send.disabled || !text.trim()) return;
  const body = { stamp, instruction: text, mission_id: mission?.id, ask: question() };
  const answer = await ask("send", mission ? "/v1/correct" : "/v1/missions", body);
  if (answer && words.value === text) words.value = "";
  noteDraft();
}

for (const button of buttons) button.addEventListener("click", act);
composer.addEventListener("submit", submit);
words.addEventListener("input", noteDraft);
purpose.addEventListener("change", render);
reuse.addEventListener("click", reuseDraft);
words.addEventListener(
  "keydown",
  (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event),
);
addEventListener("live", render);
addEventListener("lost", render);
