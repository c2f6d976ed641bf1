"use strict";

const COLOURS = ["#0d9488", "#ea580c", "#6366f1", "#db2777", "#a16207"];
const CHART = { left: 44, right: 860, top: 10, bottom: 170, mostLabels: 16 };
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
let tolerances = [0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2];
let model, latest = 0, timer;

async function ask(path, body) {
  const key = byId("key").value;
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (response.status === 401) {
    byId("key-row").hidden = false;
    throw new Error("Enter this server's API key.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function showModel() {
  const watches = model.watch.length ? `, watching for ${model.watch.join(", ")}` : "";
  byId("about").textContent = `${model.reader} reader, ${model.classes.length} classes${watches}`;
  byId("tolerance-row").hidden = model.tolerance === null;
  tolerances = [...new Set([...tolerances, model.tolerance ?? 0])].sort((a, b) => a - b);
  byId("tolerance").max = tolerances.length - 1;
  byId("tolerance").value = tolerances.indexOf(model.tolerance ?? 0);
}

function showVerdict({ verdict, classes }, leaders, characters) {
  const share = `${Math.round((100 * verdict.chars_read) / characters.length)}% of the text`;
  const words = `${verdict.words_read} word${verdict.words_read === 1 ? "" : "s"}`;
  byId("label").textContent = verdict.label;
  byId("confidence").textContent = percent(verdict.confidence);
  byId("reason").textContent = {
    sure: `Sure after ${words}, ${share}.`,
    alarm: `Alarm after ${words}, ${share}.`,
    end: `Read to the end, ${words}.`,
    no_evidence: "No known word: these are the classes' shares in training.",
  }[verdict.reason];
  byId("classes").replaceChildren(...leaders.map((at, rank) => {
    const row = element("li", ""), bar = element("span", "", "bar");
    Object.assign(bar.style, { width: percent(verdict.probabilities[at]), background: COLOURS[rank] });
    row.append(element("span", classes[at]), bar, element("span", percent(verdict.probabilities[at])));
    return row;
  }));
}

function showReading({ verdict, rival, words }, characters) {
  const largest = Math.max(1, ...words.map((word) => Math.abs(word.effect)));
  const parts = document.createDocumentFragment();
  let at = 0;
  for (const word of words) {
    const span = element("span", word.text, "word");
    const strength = Math.round((55 * Math.abs(word.effect)) / largest);
    span.style.background = `color-mix(in srgb, ${COLOURS[word.effect > 0 ? 0 : 1]} ${strength}%, transparent)`;
    span.title = `${percent(Math.max(...word.probabilities))} sure here; effect ${word.effect.toFixed(2)}`;
    parts.append(characters.slice(at, word.start).join(""), span);
    at = word.end;
  }
  if (verdict.chars_read < characters.length) {
    parts.append(element("span", characters.slice(at).join(""), "unread"));
  }
  byId("reading").replaceChildren(parts);
  byId("for").textContent = `towards ${verdict.label}`;
  byId("against").textContent = `towards ${rival}`;
}

function showChart({ words }, leaders) {
  const { left, right, top, bottom, mostLabels } = CHART;
  const x = (at) => left + ((right - left) * (at + 0.5)) / words.length;
  const y = (share) => bottom - (bottom - top) * share;
  const every = Math.ceil(words.length / mostLabels);
  byId("chart").replaceChildren(
    ...[0, 0.5, 1].flatMap((share) => [
      shape("line", { x1: left, x2: right, y1: y(share), y2: y(share) }),
      shape("text", { x: left - 8, y: y(share) + 4, "text-anchor": "end" }, `${100 * share}%`),
    ]),
    ...words.flatMap((word, at) => at % every ? [] : [
      shape("text", { x: x(at), y: bottom + 20, "text-anchor": "middle" }, [...word.text].slice(0, 9).join("")),
    ]),
    ...leaders.flatMap((label, rank) => [
      shape("polyline", {
        points: words.map((word, at) => `${x(at)},${y(word.probabilities[label])}`).join(" "),
        stroke: COLOURS[rank],
      }),
      shape("circle", { cx: x(words.length - 1), cy: y(words.at(-1).probabilities[label]), r: 4, fill: COLOURS[rank] }),
    ]).reverse(),
  );
}

function show(explanation, text) {
  byId("reading-card").hidden = byId("chart-card").hidden = !explanation?.words.length;
  if (!explanation) {
    byId("label").textContent = "\u2013";
    byId("confidence").textContent = "";
    byId("reason").textContent = "Waiting for a text.";
    byId("classes").replaceChildren();
    return;
  }
  const { probabilities } = explanation.verdict;
  const leaders = [...probabilities.keys()].sort((a, b) => probabilities[b] - probabilities[a]).slice(0, COLOURS.length);
  const characters = [...text]; // The server counts code points, not UTF-16 units.
  showVerdict(explanation, leaders, characters);
  if (explanation.words.length) {
    showReading(explanation, characters);
    showChart(explanation, leaders);
  }
}

async function update() {
  const turn = ++latest, text = byId("text").value;
  let explanation, problem = "";
  try {
    if (!model) {
      model = await ask("v1/model");
      showModel();
    }
    const tolerance = model.tolerance === null ? null : tolerances[byId("tolerance").value];
    byId("tolerance-value").textContent = tolerance;
    if (text) explanation = await ask("v1/explain", { text, tolerance });
  } catch (error) {
    problem = error.message;
  }
  if (turn !== latest) return; // A later answer may have overtaken this one.
  Object.assign(byId("error"), { textContent: problem, hidden: !problem });
  show(explanation, text);
}

document.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(update, 60);
});
update();
