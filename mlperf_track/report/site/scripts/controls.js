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

/** One of the URL's values, or none. */
function filterField(label, name, options, query) {
  return selectField(label, [["", "All"], ...options], query.get(name) ?? "", (value) =>
    goHere({ [name]: value || null }),
  );
}

function absence(commit) {
  return commit.unreached ? "not reached" : "not measured";
}

/** Type a hash or a tag, or pick one: tags first, and then the newest first. `valuesFor` gives the URL's new values. */
function commitField(label, commits, text, valuesFor) {
  const newestFirst = [...commits].reverse().sort((a, b) => (b.tags.length > 0) - (a.tags.length > 0));
  const about = (commit) =>
    present([formatDate(commit.date), commit.place == null && absence(commit), commit.subject.slice(0, 60)]);
  const options = newestFirst.map((commit) =>
    h("option", { value: commitName(commit), label: about(commit).join(" · ") }),
  );
  const id = `commits-${label.replaceAll(" ", "-")}`;
  const go = () => input.value.trim() && goHere(valuesFor(input.value.trim()));
  const input = h("input", {
    list: id,
    value: text,
    placeholder: text || "A hash or a tag",
    autocapitalize: "off",
    autocomplete: "off",
    spellcheck: "false",
    "data-key": label,
    "aria-label": label,
    onpointerdown: () => input.value === text && (input.value = ""), // or the list would offer only this one
    onblur: () => (input.value = text ?? ""),
    onchange: go,
    onkeydown: (event) => event.key === "Enter" && go(),
  });
  return h("label.field", h("span", label), input, h("datalist", { id }, options));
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
    placeholder: "A name, parameter or machine",
    "data-key": "search",
    "aria-keyshortcuts": "/",
    oninput() {
      noteHere({ q: input.value || null });
      redraw(input.value);
    },
  });
  return h("label.field.wide", h("span", "Search"), input);
}

/** Whether some texts together have all the words, in any case and order. */
function searchFor(text) {
  const words = (text ?? "").toLowerCase().split(/\s+/);
  return (...texts) => {
    const all = present(texts).join(" ").toLowerCase();
    return words.every((word) => all.includes(word));
  };
}

/** What a search for a series looks at. The `history` serves for findings, which don't name their parameters. */
function seriesText(series, history) {
  const axes = series.axes ?? history.axes.get(series.name) ?? [];
  const sweep = series.sweep ?? history?.sweeps.get(series.name);
  const pairs = sweep ? Object.entries(sweep.params) : series.params.map((value, index) => [axes[index] ?? "", value]);
  const parameters = pairs.map(([axis, value]) => `${axis}=${unquoted(value)}`);
  const machine = series.lane
    ? [SITE.lanes[series.lane], ...SITE.setups[series.lane].map(([, value]) => value)]
    : series.machine;
  return present([caseLabel(series), parameters, machine]).join(" ");
}

function commitText(commit) {
  return present([commit.hash, commit.tags, commit.subject, authorOf(commit)]).join(" ");
}
