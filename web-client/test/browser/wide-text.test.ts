// Characters beyond ASCII: what a program gets, and the columns in which the page draws them.
import fs from "node:fs";
import { becomes } from "../support/wait";
import { assertAligned, compose, rightEdges, WIDE_ROWS } from "../support/wide-text";
import { scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario.main("wide characters take two columns, and reach a program whole", async (world) => {
  const { server } = world;
  const print = `printf '%s\\n' ${WIDE_ROWS.join(" ")}`;
  await server.run("wide", `stty raw -echo opost; ${print}; exec cat > keys`);
  const page = await world.open();
  await shows(page, new RegExp(WIDE_ROWS.join("\n")));
  await assertAligned(() => page.evaluate(rightEdges));
  await page.evaluate(compose, "é日本語");
  await becomes(() => fs.readFileSync(`${server.home}/keys`, "utf8"), "é日本語");
});

scenario.main("an emoji sequence takes two columns, and reverse video shows", async (world) => {
  const rows = [
    "123456789012!",
    "a👍🏽b☝🏽cdefgh!",
    "👩\u200d💻🇩🇪abcdefgh!",
    "❤\ufe0f#\ufe0f\u20e3abcdefgh!",
  ];
  const flash = "read go; printf '\\033[?5h'; read go; printf '\\033c'; exec cat";
  await world.server.run("emoji", `printf '%s\\n' ${rows.join(" ")}; ${flash}`);
  const page = await world.open();
  await shows(page, new RegExp(rows.join("\n")));
  await assertAligned(() => page.evaluate(rightEdges));

  const isReversed = () =>
    page.locator(".xterm").evaluate((it) => getComputedStyle(it).filter.includes("invert"));
  for (const expected of [true, false]) {
    await page.keyboard.press("Enter");
    await becomes(isReversed, expected);
  }
});
