// Shell commands for readers to copy.

function shellWord(word) {
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  // Most parameters hold single quotes, which read better inside double ones where those expand nothing.
  if (word.includes("'") && !/["`!]|\$(?!$)|\\([\\$\n]|$)/.test(word)) return `"${word}"`;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}

function revision(commit) {
  const tag = SITE.releases ? commit.tags[0] : undefined;
  return tag && !tag.startsWith("-") ? tag : commit.hash.slice(0, 12);
}

/** Its name, unless that holds line breaks or invisible characters, which a copy may not keep. */
function casePattern(label) {
  const invisible = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
  if (!label.match(invisible)) return label;
  const spelled = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`;
  return `\\A${label
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(invisible, spelled)
    .replaceAll("\\U0000000a", "\\n")}\\Z`;
}

/** `mlperf-track ...words` for this project. */
function trackCommand(words, runnerOptions) {
  return present(["mlperf-track", words.map(shellWord), runnerOptions, SITE.projectOptions]).join(" ");
}

/** For exactly these cases of one benchmark. Null where it could not run, as without the repository. */
function measuringCommand(words, commits, cases = []) {
  const others = new Map(SITE.otherRunnerOptions);
  const runnerOptions = others.has(cases[0]?.name) ? others.get(cases[0].name) : SITE.runnerOptions;
  if (runnerOptions == null || commits.some((commit) => commit.foreign)) return null;
  const selection = unique(cases.map(caseLabel)).flatMap((label) => ["-b", casePattern(label)]);
  const size = cases.length && SITE.sizeWithAllCases ? ["--size", SITE.sizeWithAllCases] : [];
  return trackCommand([...words, ...selection, ...size], runnerOptions);
}

function bisectCommand(good, bad, cases) {
  return measuringCommand(["bisect", `${revision(good)}..${revision(bad)}`], [good, bad], cases);
}

function runCommand(commit, cases, ...options) {
  return measuringCommand(["run", `${revision(commit)}^!`, ...options], [commit], cases);
}

/** Nothing without a command. */
function step(title, command) {
  return command && h(".next", h("span", title), commandBox(command));
}

function commandBox(command) {
  const code = h("code", command);
  async function copy({ currentTarget: button }) {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl+C"; // plain http has no clipboard
    }
  }
  return h(".command", code, h("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy"));
}
