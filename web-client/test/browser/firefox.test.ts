// The main scenarios in Firefox. They share one process, so that it starts only once.
import fs from "node:fs";

process.env.BROWSER_UNDER_TEST = "firefox";
process.env.SCENARIOS = "main";

const folder = new URL(".", import.meta.url);
for (const name of fs.readdirSync(folder)) {
  const file = new URL(name, folder);
  if (/scenario\.main\(/.test(fs.readFileSync(file, "utf8"))) await import(file.href);
}
