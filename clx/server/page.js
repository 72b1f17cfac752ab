// Texts, labels and names are only ever set as text, never as markup.
const PAUSE = 150; // milliseconds without typing, before a message is sent
const POLL_INTERVAL = 2000; // milliseconds between checks of the server's model
const CHECK_TIMEOUT = 5000; // milliseconds
const FAINTEST = 0.03; // of the largest share
const MOST_LABELS = 5; // that are explained
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{1e800}-\u{1efff}]/u;
const $ = (id) => document.getElementById(id);
const names = new Intl.DisplayNames("en", { type: "language" });
let model, typingTimer, downloadUrl, selectedFile;
let token = "";
let serverUnreachable = false;
let messageController = new AbortController();
let fileController = new AbortController();
let latestCheck = Promise.resolve();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function notice(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // A screen reader would repeat it at every poll.
  $(id).hidden = !text;
}

function languageName(code) {
  try {
    return names.of(code);
  } catch {
    return code;
  }
}

// A browser goes by the first letter, which in an Arabic message may be that of a product's name.
function direction(text) {
  const letters = text.match(/\p{L}/gu) ?? [];
  return 2 * letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length > letters.length ? "rtl" : "auto";
}

// The server names an option as "the option `text`". The page's user knows it by the label of its field.
function replaceOptionNames(message) {
  return message.replace(/(the) option `(\w+)`/gi, (match, article, option) => {
    const label = document.querySelector(`[data-option="${option}"]`);
    return label ? `${article} field “${label.textContent}”` : match;
  });
}

async function sendRequest(path, options) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? "The server does not answer." : "The server cannot be reached.");
  });
  if (response.status !== 401) return response;
  $("login").hidden = false;
  throw new Error(token ? "That is not the server's token." : model ? "The server now needs its token." : "");
}

async function requireSuccess(response) {
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error ? replaceOptionNames(body.error) : `The server answered ${response.status}.`;
  throw new Error(message, { cause: body });
}

async function getJson(path) {
  const response = await sendRequest(path, { signal: AbortSignal.timeout(CHECK_TIMEOUT) });
  return (await requireSuccess(response)).json();
}

// Only a response of the displayed model is returned. If the model has changed, the check aborts `signal`.
async function postToModel(path, body, signal) {
  const response = await sendRequest(path, { method: "POST", body, signal });
  const modelName = response.headers.get("Clx-Model") ?? model.model;
  if (modelName !== model.model) await checkServer();
  if (modelName !== model.model) throw new Error("The model is being replaced. Try again.");
  return response;
}

async function postMessageRequest(path, request, signal) {
  const response = await postToModel(path, JSON.stringify(request), signal);
  if (response.status === 413) throw new Error("The message is too long.");
  return (await requireSuccess(response)).json();
}

// Checks run one after another, so that an older response never overwrites a newer one.
function checkServer() {
  return (latestCheck = latestCheck.then(updateServerState));
}

async function updateServerState() {
  try {
    const health = await getJson("health");
    if (!model || health.model !== model.model) showModel(await getJson("model"));
    else if (serverUnreachable) answerMessage();
    serverUnreachable = false;
    $("login").hidden = true;
    notice("trouble", health.error ? `A newer model file could not be used. ${health.error}` : "");
  } catch (error) {
    serverUnreachable = true;
    notice("trouble", error.message);
  }
}

async function pollServer() {
  if (!model || !document.hidden) await checkServer();
  setTimeout(pollServer, POLL_INTERVAL);
}

function showModel(description) {
  model = description;
  const encoder = model.encoder ? `, with the encoder ${model.encoder}` : "";
  $("about").textContent = `Model ${model.model} has ${model.classes.length.toLocaleString("en")} classes${encoder}.`;
  $("classes").replaceChildren(...model.classes.map((name) => element("bdi", { className: "label" }, name)));
  const chosen = $("language").value;
  const codes = Object.keys(model.languages);
  const options = codes.map((code) => new Option(languageName(code), code, false, code === chosen));
  $("language").replaceChildren(new Option("Detect it", ""), ...options);
  const rows = codes.map((code) =>
    element(
      "tr",
      {},
      element("th", {}, `${languageName(code)} `, element("small", {}, code)),
      element("td", {}, model.languages[code] ?? "Not recorded."),
    ),
  );
  $("languages").tBodies[0].replaceChildren(...rows);
  document.querySelector("main").hidden = false;
  if (chosen && !codes.includes(chosen)) {
    notice("language-notice", `The new model has no ${languageName(chosen)}, so the language is now detected.`);
  }
  answerMessage();
  discardFileResult("The model has been replaced.");
}

// The spans count code points, where a string's own indices count UTF-16 units.
function marked(text, { label, language, words }) {
  const characters = Array.from(text);
  const places = words.flatMap((word) => word.spans.map((span) => [...span, word.share / word.spans.length, word]));
  const largest = Math.max(...places.map(([, , share]) => Math.abs(share)));
  const line = element("p", { dir: direction(text), lang: language });
  let at = 0;
  for (const [start, end, share, { meaning }] of places.sort((a, b) => a[0] - b[0])) {
    if (start < at || !(Math.abs(share) > FAINTEST * largest)) continue;
    const word = characters.slice(start, end).join("");
    const mark = element("mark", { className: share < 0 ? "off" : "", title: `share ${share.toFixed(3)}` }, word);
    mark.style.setProperty("--v", Math.abs(share) / largest);
    const glossed = meaning && meaning.toLowerCase() !== word.toLowerCase();
    line.append(characters.slice(at, start).join(""));
    line.append(glossed ? element("ruby", {}, mark, element("rt", { dir: "auto" }, meaning)) : mark);
    at = end;
  }
  line.append(characters.slice(at).join(""));
  return element("article", {}, element("small", {}, element("bdi", { className: "label" }, label)), line);
}

function showAnswer({ predicted, confidence, language, answered_by, abstain_reason }) {
  const labels = [predicted ?? []].flat().flatMap((label) => [", ", element("bdi", {}, label)]);
  $("label").replaceChildren(...(labels.length ? labels.slice(1) : ["none"]));
  $("confidence").textContent = confidence === null ? "–" : `${Math.floor(Math.round(1e4 * confidence) / 100)}%`;
  $("read").textContent = language ? languageName(language) : "unknown";
  const verdict = model.languages[language] ? `${languageName(language)}: ${model.languages[language]} ` : "";
  const encoded = answered_by === "encoder" ? "The encoder answered. Any shares below are the table's." : "";
  $("verdict").textContent = verdict + encoded;
  $("out-of-scope").hidden = abstain_reason !== "out_of_scope";
  showExplanations([]);
  showSegments([]);
  $("answer").classList.remove("pending");
  $("answer").hidden = false;
}

function showExplanations(articles) {
  $("words").replaceChildren(...articles);
  $("key").hidden = !articles.length;
}

function renderSegment({ text, kind, language, scope, weight }) {
  const details = [kind, language ? languageName(language) : "unknown language"];
  if (scope !== null) details.push(`scope ${Math.round(100 * scope)}%`);
  details.push(`weight ${Math.round(100 * weight)}%`);
  return element(
    "li",
    { className: weight ? "" : "unweighted" },
    element("small", {}, details.join(" · ")),
    element("p", { dir: direction(text), lang: language ?? "" }, text),
  );
}

// A single segment is shown only for a text that is out of scope, where it gives the scope.
function showSegments(segments, isOutOfScope = false) {
  $("segments").querySelector("ol").replaceChildren(...segments.map(renderSegment));
  $("segments").hidden = segments.length < (isOutOfScope ? 1 : 2);
}

// The answer keeps its space, so that the page does not jump at each keystroke.
function discardAnswer() {
  clearTimeout(typingTimer);
  messageController.abort();
  for (const id of ["label", "confidence", "read"]) $(id).textContent = "…";
  $("answer").classList.add("pending");
  notice("reason", "");
}

async function answerMessage() {
  discardAnswer();
  const { signal } = (messageController = new AbortController());
  const [text, language] = [$("message").value, $("language").value || null];
  let prediction;
  try {
    if (!text.trim()) return;
    [prediction] = (await postMessageRequest("predict", { texts: [text], language }, signal)).predictions;
    signal.throwIfAborted();
    showAnswer(prediction);
    if (Array.from(text).length > $("message").dataset.maxExplained) {
      throw new Error("The message is too long to explain.");
    }
    const articles = [];
    let segments = [];
    // For a text with no label, /explain says why. For an empty list of labels, it still gives the segments.
    const labels = [prediction.predicted ?? []].flat().slice(0, MOST_LABELS);
    for (const label of labels.length ? labels : [null]) {
      const [explanation] = (await postMessageRequest("explain", { text, language, label }, signal)).explanations;
      if (label !== null) articles.push(marked(text, explanation));
      segments = explanation.segments;
    }
    signal.throwIfAborted();
    showExplanations(articles);
    showSegments(segments, prediction.abstain_reason === "out_of_scope");
  } catch (error) {
    if (signal.aborted) return;
    const isOutOfScope = prediction?.abstain_reason === "out_of_scope";
    showSegments(error.cause?.segments ?? [], isOutOfScope);
    if (!(isOutOfScope && error.cause?.abstain_reason)) notice("reason", error.message);
  } finally {
    if (!signal.aborted) $("answer").hidden = !prediction;
  }
}

// It ends any sort in progress and revokes the previous download, so neither can outlive what is shown.
function showFileStatus(...children) {
  fileController.abort();
  URL.revokeObjectURL(downloadUrl);
  $("sorted").replaceChildren(...children);
  $("sort-again").hidden = !selectedFile;
}

function showFileError(message) {
  showFileStatus(element("p", { className: "notice" }, message));
}

function discardFileResult(reason) {
  if (!selectedFile) return;
  const name = element("bdi", {}, selectedFile.name);
  showFileStatus(element("p", {}, `${reason} Sort `, name, " again for a new result."));
}

// It takes "80", "80%" and "80,5". A value under 1 is refused, as its author probably means a fraction.
function readMinPercent() {
  const percent = Number($("least").value.replace(/%\s*$/, "").replace(",", "."));
  if (percent === 0 || (percent >= 1 && percent <= 100)) return percent;
  $("options").open = true;
  throw new Error(replaceOptionNames("The option `min_confidence` takes a percentage from 1 to 100, such as 80."));
}

function buildSortQuery(file, minPercent) {
  const isWorkbook = $("sheet").dataset.endings.split(",").some((ending) => file.name.toLowerCase().endsWith(ending));
  const options = [
    ...Array.from($("columns").children, (input) => ["text", input.value.trim()]),
    ["sheet", isWorkbook && $("sheet").value.trim()],
    ["language", $("language").value],
    ["encoding", $("encoding").value.trim()],
    ["min_confidence", minPercent && (minPercent / 100).toFixed(6)],
  ];
  return new URLSearchParams([["name", file.name], ...options.filter(([, value]) => value)]);
}

async function readFile(file) {
  const { maxBytes } = $("file").dataset;
  if (file.size > maxBytes) throw new Error(`The file is over ${maxBytes / 1e6} MB. clx predict takes a file of any size.`);
  return file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read, or has changed since it was chosen. Choose it again.`);
  });
}

async function sortFile(file) {
  selectedFile = null; // A model that the check below finds is new to the page, but not to this file.
  showFileStatus(element("p", { className: "hint" }, "Sorting ", element("bdi", {}, file.name), "…"));
  const { signal } = (fileController = new AbortController());
  await checkServer();
  if (signal.aborted) return;
  selectedFile = file;
  try {
    const [minPercent, language] = [readMinPercent(), $("language").value];
    const response = await postToModel(`sort?${buildSortQuery(file, minPercent)}`, await readFile(file), signal);
    if (response.status === 400) $("options").open = true;
    const content = await (await requireSuccess(response)).blob();
    signal.throwIfAborted();
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("UTF-8''")[1]);
    const notes = JSON.parse(response.headers.get("Clx-Notes")).map((note) =>
      replaceOptionNames(note).replace(/(?<=for a confidence under )[\d.]*\d/, `${minPercent}%`),
    );
    if (language) notes.push(`Every row was read as ${languageName(language)}.`);
    downloadUrl = URL.createObjectURL(content);
    const link = element("a", { href: downloadUrl, download: name, dir: "auto" }, name);
    const list = element("ul", {}, ...notes.map((note) => element("li", {}, note)));
    $("sorted").replaceChildren(element("p", {}, "Here is ", link, "."), list);
    link.click();
  } catch (error) {
    if (!signal.aborted) showFileError(error.message);
  }
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token = $("token").value.trim().replace(/[^!-~]/g, "?");
  checkServer();
});
$("message").addEventListener("input", () => {
  $("message").dir = direction($("message").value);
  discardAnswer();
  typingTimer = setTimeout(answerMessage, PAUSE);
});
$("language").addEventListener("change", () => {
  notice("language-notice", "");
  answerMessage();
  discardFileResult("The language has changed.");
});
$("options").addEventListener("input", () => discardFileResult("The options have changed."));
$("add-column").addEventListener("click", () => {
  const input = Object.assign($("column").cloneNode(), { value: "", placeholder: "joined to it" });
  input.removeAttribute("id");
  $("columns").append(input);
  input.focus();
});
$("sort-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (selectedFile) sortFile(selectedFile);
});
$("file").addEventListener("change", ({ target }) => {
  if (target.files.length) sortFile(target.files[0]);
  target.value = ""; // The same file can then be chosen again.
});
// A file that misses the box must not make the browser leave the page.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", kind === "dragover");
    if (kind !== "drop" || !model) return;
    const { files } = event.dataTransfer;
    selectedFile = null;
    if (files.length === 1) sortFile(files[0]);
    else showFileError("Drop one file at a time.");
  });
}
pollServer();
