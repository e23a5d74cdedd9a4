// Form controls. `data-key` lets the router give the focus back after it redraws a view.

/** `options` are pairs of a value and its text. */
function selectField(label, options, chosen, choose) {
  const select = h(
    "select",
    { "data-key": label, "aria-label": label, onchange: () => choose(select.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
  return h("label.field", h("span", label), select);
}

/** A list of commits, the newest first. */
function commitField(label, commits, chosen, name) {
  const describe = (commit) => present([commitName(commit), formatDate(commit.date), commit.subject.slice(0, 60)]);
  const options = commits.map((commit) => [commit.hash, describe(commit).join(" · ")]).reverse();
  const field = selectField(label, options, chosen?.hash, (hash) => goHere({ [name]: hash }));
  field.classList.add("wide");
  return field;
}

function toggleButton(key, text, pressed, press) {
  return h("button", { type: "button", "data-key": key, "aria-pressed": String(pressed), onclick: press }, text);
}

/** One of a few choices for the URL's value `name`. */
function switchGroup(label, name, options, chosen) {
  const button = ([value, text]) => toggleButton(name + value, text, value === chosen, () => goHere({ [name]: value }));
  return h(".switch", { role: "group", "aria-label": label }, Object.entries(options).map(button));
}

function searchField(query, redraw) {
  const input = h("input", {
    type: "search",
    value: query.get("q"),
    placeholder: "Words in a name or parameter",
    "data-key": "search",
    "aria-keyshortcuts": "/",
    oninput() {
      noteHere({ q: input.value || null });
      redraw(input.value);
    },
  });
  return h("label.field.wide", h("span", "Search"), input);
}

/** Whether a label has all the words, in any case and order. */
function searchFor(text) {
  const words = (text ?? "").toLowerCase().split(/\s+/);
  return (label) => words.every((word) => label.toLowerCase().includes(word));
}
