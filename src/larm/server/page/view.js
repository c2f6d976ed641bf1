// Draws a model and its answer. Text from outside enters the page only as text nodes.

const COLOURS = ["#0d9488", "#ea580c", "#6366f1", "#db2777", "#a16207"];
const SEVERAL = "#0284c7"; // for words that count towards several labels, so it is no one label's
const DASHES = ["none", "none", "8 4", "2 4", "8 4 2 4"];
const CHART = { digitWidth: 8, margin: 8, top: 10, bottom: 170, labelWidth: 76 };
const MOST_PLAIN = 20000; // characters shown of a stretch that has no explanation
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
let charted, scale; // The scale is a score model's.
// Past the five that are charted, a label's bar is grey.
const colour = (rank) => COLOURS[rank] ?? "grey";

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A class's name in full, which wraps between its words where it can.
function className(label) {
  const node = element("bdi", "");
  for (const part of String(label).split(/(?<=[_/.])/)) node.append(part, element("wbr", ""));
  return node;
}

function say(id, message = "") {
  if (byId(id).textContent !== message) byId(id).textContent = message; // Else it is read out again.
  byId(id).hidden = !message;
}

function showModel(model) {
  scale = model.scale;
  byId("chart-title").textContent = `${scale ? "Score" : "Probability"} after each word`;
  const facts = [
    model.reader === "fasttext" ? "fastText model" : `${model.reader} reader`,
    scale ? `a score from ${figure(scale[0])} to ${figure(scale[1])}` : `${model.classes.length.toLocaleString("en")} classes`,
    model.multi_label && "several labels to a text",
    model.watch.length && `watching for ${model.watch.join(", ")}`,
  ];
  byId("about").textContent = facts.filter(Boolean).join(", ");
  say("cutoff", model.multi_label ? `A label is given from a probability of ${Math.round(100 * model.cutoff)}%.` : "");
}

function showStale(isStale) {
  byId("stale").hidden = !isStale;
  for (const card of document.querySelectorAll(".result")) card.setAttribute("aria-busy", isStale);
}

function shareRead(read, all) {
  const share = (100 * read) / all;
  if (share < 1) return "under 1%";
  return share > 99 && read < all ? "over 99%" : `${Math.round(share)}%`;
}

function listed(labels) {
  return labels.flatMap((label) => [", ", className(label)]).slice(1);
}

function showVerdict(verdict, length) {
  const words = counted(verdict.words_read, "word");
  const place = `${words}, ${shareRead(verdict.chars_read, length)} of the text`;
  const isUnsure = verdict.reason === "unsure", isBlank = verdict.reason === "no_evidence";
  const names = scale ? [figure(verdict.score)] : listed(verdict.labels ?? [verdict.label]);
  const instead = isUnsure ? "Unsure" : isBlank ? "No answer" : names.length ? "" : "No label";
  byId("label").replaceChildren(...(instead ? [instead] : names));
  byId("label").className = instead ? "none" : "";
  byId("confidence").textContent = instead || scale || verdict.labels ? "" : percent(verdict.confidence);
  byId("reason").textContent = {
    sure: `Sure after ${place}.`,
    alarm: `Alarm after ${place}.`,
    end: `Read to the end, ${words}.`,
    unsure: `Too doubtful for this precision, after ${words}.`,
    no_evidence: "The model knows no word of this text.",
  }[verdict.reason];
  byId("classes").replaceChildren(...(isBlank ? [] : verdict.top_labels ?? []).map((label, rank) => {
    const row = element("li", "", verdict.labels?.includes(label) ? "chosen" : "");
    const share = percent(verdict.top_probabilities[rank]), bar = element("span", "", "bar");
    Object.assign(bar.style, { width: share, background: colour(rank) });
    row.append(className(label), bar, element("span", share));
    return row;
  }));
}

function showReading({ verdict, rival, words, chars_explained }, characters) {
  const largest = Math.max(scale ? Number.MIN_VALUE : 1, ...words.map((word) => Math.abs(word.effect)));
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = document.createDocumentFragment(), stop = element("span", "", "stop");
  byId("reading-card").style.setProperty("--against", scale ? COLOURS[1] : colour(verdict.top_labels.indexOf(rival)));
  byId("reading-card").style.setProperty("--for", verdict.labels?.length > 1 ? SEVERAL : COLOURS[0]);
  let at = 0;
  for (const word of words) {
    const span = element("span", word.text, "word");
    const strength = Math.round((55 * Math.abs(word.effect)) / largest);
    span.style.background = `color-mix(in srgb, var(${word.effect > 0 ? "--for" : "--against"}) ${strength}%, transparent)`;
    span.title = `effect ${figure(word.effect)}`;
    const from = Math.max(at, word.start - MOST_PLAIN);
    parts.append((from > at ? "\u2026 " : "") + between(from, word.start), span);
    at = word.end;
  }
  const end = Math.max(at, verdict.chars_read), from = Math.max(at, end - MOST_PLAIN);
  const hasStopped = verdict.reason === "alarm" || end < characters.length && verdict.reason === "sure";
  parts.append((from > at ? " \u2026 " : "") + between(from, end), hasStopped ? stop : "");
  const rest = between(end, end + MOST_PLAIN) + (characters.length > end + MOST_PLAIN ? " \u2026" : "");
  if (rest) parts.append(element("span", rest, hasStopped ? "unread" : ""));
  const box = byId("reading");
  box.replaceChildren(parts);
  if (hasStopped) box.scrollTop = stop.offsetTop - box.clientHeight / 2;
  const favoured = verdict.labels?.length ? verdict.labels : verdict.top_labels?.slice(0, 1);
  byId("for").replaceChildren(...(scale ? ["raises the score"] : ["towards ", ...listed(favoured)]));
  byId("against").replaceChildren(...(scale ? ["lowers it"] : rival === null ? ["against"] : ["towards ", className(rival)]));
  byId("unread-key").hidden = !hasStopped;
  const part = verdict.reason === "alarm" ? `the ${counted(words.length, "word")} before the alarm` : `the first ${counted(words.length, "word")}`;
  say("cut", chars_explained === undefined ? "" : `Only ${part} are explained. The verdict and the chart's end are from all that was read.`);
}

// What to chart: a name and a value after each word for each line, and the levels of the axis.
// Where more was read than is explained, the lines still end at the verdict.
function seriesOf({ verdict, classes, words, score_before, chars_explained }) {
  const ending = (value) => (chars_explained < verdict.chars_read ? [value] : []);
  if (!scale) {
    const lines = verdict.top_labels.slice(0, COLOURS.length).map((label, rank) => {
      const values = words.map((word) => word.probabilities[classes.indexOf(label)]);
      return { label, values: [...values, ...ending(verdict.top_probabilities[rank])] };
    });
    return { lines, levels: [0, 0.5, 1], name: (share) => `${100 * share}%` };
  }
  let score = score_before;
  const values = [...words.map((word) => (score += word.effect)), ...ending(verdict.score)];
  const low = Math.min(scale[0], ...values), high = Math.max(scale[1], ...values);
  return { lines: [{ label: "score", values }], levels: [low, (low + high) / 2, high], name: figure };
}

// Drawn in pixels, so that its text has one size on every screen.
function drawChart() {
  if (!charted) return;
  const { words } = charted, { lines, levels, name } = seriesOf(charted);
  const { digitWidth, margin, top, bottom, labelWidth } = CHART, points = lines[0].values.length;
  const left = 12 + digitWidth * Math.max(...levels.map((level) => name(level).length));
  const right = byId("chart").clientWidth - margin;
  const x = (at) => left + ((right - left) * (at + 0.5)) / points;
  const y = (value) => bottom - ((bottom - top) * (value - levels[0])) / (levels[2] - levels[0]);
  const every = Math.ceil((words.length * labelWidth) / Math.max(labelWidth, right - left));
  const stroke = (rank) => ({ stroke: COLOURS[rank], "stroke-dasharray": DASHES[rank] });
  const isLabelled = (at) => at % every === 0 && x(at) + labelWidth / 2 <= right + margin;
  const short = (word) => [...word].slice(0, /^[\0-\u052f]*$/.test(word) ? 9 : 5).join(""); // Other scripts are wider.
  byId("chart").replaceChildren(
    ...levels.flatMap((level) => [
      shape("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
      shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, name(level)),
    ]),
    ...words.flatMap((word, at) => isLabelled(at)
      ? [shape("text", { x: x(at), y: bottom + 20, "text-anchor": "middle" }, short(word.text))]
      : []),
    ...lines.flatMap(({ label, values }, rank) => {
      const path = values.map((value, at) => `${x(at)},${y(value)}`).join(" ");
      return [
        shape("polyline", { points: path, ...stroke(rank) }, shape("title", {}, String(label))),
        shape("circle", { cx: x(points - 1), cy: y(values.at(-1)), r: 4, fill: COLOURS[rank] }),
      ];
    }).reverse(),
  );
  byId("legend").replaceChildren(...lines.map(({ label }, rank) => {
    const row = element("li", ""), line = shape("polyline", { points: "0,5 24,5", ...stroke(rank) });
    row.append(shape("svg", { "aria-hidden": true }, line), className(label));
    return row;
  }));
}

function showAnswer(text, explanation) {
  const verdict = explanation?.verdict, isKnown = verdict && verdict.reason !== "no_evidence";
  byId("reading-card").hidden = !isKnown;
  charted = isKnown && explanation.words.length ? explanation : undefined;
  byId("chart-card").hidden = !charted;
  say("warning", explanation?.warning);
  if (!verdict) {
    byId("label").textContent = "\u2013";
    byId("confidence").textContent = "";
    byId("reason").textContent = text ? "No verdict." : "Waiting for a text.";
    byId("classes").replaceChildren();
    return;
  }
  const characters = [...text]; // The server counts code points, not UTF-16 units.
  showVerdict(verdict, characters.length);
  showReading(explanation, characters);
  drawChart();
}

new ResizeObserver(drawChart).observe(byId("chart"));
