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
