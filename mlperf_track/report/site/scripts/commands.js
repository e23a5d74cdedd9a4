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

/** `mlperf-track ...words` for this project, and for exactly these cases if any are given. */
function trackCommand(words, cases = []) {
  const patterns = unique(cases.map(caseLabel)).map(casePattern);
  const size = cases.length && SITE.sizeWithAllCases ? ["--size", SITE.sizeWithAllCases] : [];
  const quoted = [...words, ...patterns.flatMap((pattern) => ["-b", pattern]), ...size].map(shellWord);
  return ["mlperf-track", ...quoted, SITE.projectOptions].join(" ").trim();
}

/** That takes a repository with these commits, and an environment to install them in. */
function canMeasure(...commits) {
  return SITE.canInstall && commits.every((commit) => !commit.foreign);
}

function bisectCommand(good, bad, cases) {
  return trackCommand(["bisect", `${revision(good)}..${revision(bad)}`], cases);
}

function runCommand(commit, cases, ...options) {
  return trackCommand(["run", `${revision(commit)}^!`, ...options], cases);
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
