// Keeps what is shown in step with the inputs and with the server, by one request at a time.

const TOLERANCES = [0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2];
const TYPING_MS = 60, PATIENCE_MS = 1000, HEARTBEAT_MS = 2000;
const HEALTH_TIMEOUT_MS = 5000, ANSWER_TIMEOUT_MS = 30000;
const NO_ANSWER = "The server does not answer. Trying again\u2026";
let model, stamp, tolerances; // The stamp is how the server names its model.
let shown, running, timer, isUnreachable = false, isChecking = false;

class Unreachable extends Error {}
class OtherModel extends Error {}

function keyHeader() {
  // A header holds bytes, and no control characters.
  const bytes = new TextEncoder().encode(byId("key").value.trim().replace(/[\0-\x1f\x7f]/g, "?"));
  return bytes.length ? { Authorization: `Bearer ${String.fromCharCode(...bytes.slice(0, 4000))}` } : {};
}

async function ask(path, body, signal) {
  const headers = keyHeader();
  let response, answer;
  try {
    const method = body ? "POST" : "GET";
    const timeout = AbortSignal.timeout(body ? ANSWER_TIMEOUT_MS : HEALTH_TIMEOUT_MS);
    const options = { method, headers, signal: AbortSignal.any([signal, timeout]), cache: "no-store" };
    response = await fetch(path, { ...options, body: JSON.stringify(body) });
    answer = response.status === 413 ? {} : await response.json();
  } catch {
    throw new Unreachable();
  }
  if (response.status >= 500) throw new Unreachable(); // A proxy answers for it.
  if (response.status === 401) {
    if (byId("key-row").hidden) {
      byId("key-row").hidden = false;
      byId("key").focus();
    }
    throw new Error(headers.Authorization ? "This API key is wrong." : "Enter this server's API key.");
  }
  if (response.status === 413) throw new Error("This text is too long for the server: shorten it.");
  const given = response.headers.get("Larm-Model");
  if (path === "v1/model") stamp = given;
  else if (given && given !== stamp) throw new OtherModel();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function adopt(described) {
  model = described;
  showModel(model);
  const own = model.held_out?.share_read < 1 ? model.tolerance ?? 0 : 0; // Some models read whole texts.
  tolerances = [...new Set([...TOLERANCES, model.tolerance ?? 0])].sort((a, b) => a - b);
  byId("tolerance").max = tolerances.length - 1;
  byId("tolerance").value = tolerances.indexOf(tolerances.includes(history.state?.tolerance) ? history.state.tolerance : own);
  byId("tolerance-row").hidden = model.tolerance === null;
  byId("precision-row").hidden = model.tolerance === null || model.multi_label || !model.held_out;
  showTolerance();
}

function showTolerance() {
  const tolerance = tolerances[byId("tolerance").value];
  byId("tolerance-value").textContent = tolerance;
  byId("tolerance-help").textContent = tolerance
    ? `It stops reading once it is sure. At most 1 text in ${Math.round(1 / tolerance).toLocaleString("en")} then gets a wrong answer that the whole text would have got right.`
    : "It reads every text to its end. Move right to let it stop once it is sure.";
  byId("tolerance").setAttribute("aria-valuetext", tolerance || "0, whole texts");
}

const inputs = () => ["text", "key", "tolerance", "precision"].map((id) => byId(id).value);
const isCurrent = (values) => inputs().every((value, at) => value === values?.[at]);

async function classify(text, signal) {
  const setting = (name, value) => (byId(`${name}-row`).hidden ? null : value);
  const tolerance = setting("tolerance", tolerances[byId("tolerance").value]);
  const precision = setting("precision", Number(byId("precision").value) || null);
  return ask("v1/explain", { text, tolerance, precision, top_k: model.scale ? null : COLOURS.length }, signal);
}

async function update() {
  if (running) return; // It looks at the inputs again when it ends.
  running = { control: new AbortController(), start: performance.now() };
  const { signal } = running.control;
  let asked = inputs(), answer, problem;
  try {
    if (!model) adopt(await ask("v1/model", undefined, signal));
    asked = inputs();
    if (asked[0]) answer = await classify(asked[0], signal);
    else await ask("health", undefined, signal);
  } catch (error) {
    problem = error;
  }
  running = undefined;
  if (problem instanceof OtherModel) model = undefined;
  if (problem instanceof OtherModel || signal.aborted || !isCurrent(asked)) return refresh();
  isUnreachable = problem instanceof Unreachable;
  shown = asked;
  say("error", isUnreachable ? NO_ANSWER : problem?.message);
  showAnswer(asked[0], answer);
  showStale(false);
}

function refresh() {
  if (model) showTolerance();
  showStale(true);
  clearTimeout(timer);
  timer = setTimeout(update, TYPING_MS);
  // A quick request is awaited, so that none piles up at the server. A slow one is called off.
  const { control, start } = running ?? {};
  if (control) setTimeout(() => control.abort(), start + PATIENCE_MS - performance.now());
}

// It goes on during a request, so that a slow answer is told from a server that hangs.
async function heartbeat() {
  if (document.hidden || isChecking) return;
  if (!running && (isUnreachable || !isCurrent(shown))) return update();
  if (!model) return; // It waits for a key.
  isChecking = true;
  const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) };
  const response = await fetch("health", options).catch(() => undefined);
  isChecking = false;
  if (!response?.ok) say("error", NO_ANSWER);
  if (!response?.ok || response.headers.get("Larm-Model") !== stamp) update();
}

document.addEventListener("input", refresh);
// The browser cannot put a slider back, since its steps arrive with the model.
byId("tolerance").addEventListener("change", ({ target }) => history.replaceState({ tolerance: tolerances[target.value] }, ""));
addEventListener("pageshow", refresh); // By now, Back has put the text in its place.
setInterval(heartbeat, HEARTBEAT_MS);
