// The page on a phone.
import assert from "node:assert/strict";
import fs from "node:fs";
import jsQR from "jsqr";
import { PHONE } from "../support/browser";
import { becomes, eventually } from "../support/wait";
import { button, rows, scenarios, shows } from "../support/world";

const scenario = scenarios();

async function swipe(page, from: number, to: number) {
  const devtools = await page.context().newCDPSession(page);
  const touch = (type, ...heights) =>
    devtools.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: heights.map((y) => ({ x: 150, y })),
    });
  await touch("touchStart", from);
  for (let step = 1; step <= 6; step++) await touch("touchMove", from + ((to - from) * step) / 6);
  await touch("touchEnd");
}

scenario(
  "a phone looks, scrolls and taps without resizing, and takes the size when it types",
  async (world) => {
    const { server, relay } = world;
    const script = "seq 400; printf '\\e[?1004hready'; stty raw -echo; exec cat > keys";
    const { id } = await server.run("agent", script, { cols: 200, rows: 50 });
    const typed = () => fs.readFileSync(`${server.home}/keys`, "latin1").replace(/\x1b\[[IO]/g, "");
    const page = await world.open({ ...PHONE, reducedMotion: "reduce" });
    await shows(page, /^400\nready/m);
    await button(page, /200×50/).waitFor();
    await page.locator(".terminal-host").tap();
    const top = Number((await rows(page))[0]);
    await swipe(page, 200, 560);
    await eventually(async () => assert.ok(Number((await rows(page))[0]) < top - 15));
    await page.setViewportSize({ width: 390, height: 700 });
    await button(page, "Latest").tap();
    await shows(page, /^400\nready/m);
    assert.deepEqual(
      relay.sent.filter(({ kind }) => kind === 16 || kind === 18),
      [],
    );
    assert.deepEqual(await server.size(id), { cols: 200, rows: 50 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    assert.equal(await page.locator(".xterm-helper-textarea").getAttribute("inputmode"), "none");

    for (const key of ["Esc", "Tab", "Shift+Tab", "Up", "Ctrl", "Left", "Ctrl"])
      await button(page, key).tap();
    await page.keyboard.type("r");
    await page.getByLabel("Compose").fill("fix the test");
    await button(page, "Send").tap();
    await page.getByLabel("Compose").fill("y");
    await button(page, "Type without Enter").tap();
    await becomes(typed, "\x1b\t\x1b[Z\x1b[A\x1b[1;5D\x12fix the test\ry");
    await eventually(async () => assert.ok((await server.size(id)).cols < 60));
    await becomes(() => button(page, /Fit here/).count(), 0);
  },
);

scenario(
  "a swipe scrolls a full-screen program by its own keys, at the size that it has",
  async (world) => {
    const { server } = world;
    const { id } = await server.run(
      "pager",
      "printf '\\e[?1049hready'; stty raw -echo; exec cat > keys",
      { cols: 70, rows: 20 },
    );
    const page = await world.open(PHONE);
    await shows(page, /ready/);
    await swipe(page, 250, 100);
    await eventually(() =>
      assert.match(fs.readFileSync(`${server.home}/keys`, "latin1"), /^(\x1b\[B){5,}$/),
    );
    assert.deepEqual(await server.size(id), { cols: 70, rows: 20 });
    await button(page, /Fit here/).tap();
    await eventually(async () => assert.ok((await server.size(id)).cols < 60));
  },
);

scenario(
  "a phone logs in by the QR code that a desktop shows, and can install the page",
  async (world) => {
    await world.server.run("first", "echo one");
    await world.server.run("second", "echo two");
    const desktop = await world.open();
    await button(desktop, "Devices and sharing").click();
    await button(desktop, "Add a device").click();
    await button(desktop, "Show QR code").click();
    const picture = await desktop.getByRole("img", { name: "QR code" }).screenshot();
    const { data, width, height } = await desktop.evaluate(
      async (bytes) => {
        const image = await createImageBitmap(new Blob([Uint8Array.from(bytes)]));
        const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return {
          data: canvas.getImageData(0, 0, image.width, image.height).data,
          width: image.width,
          height: image.height,
        };
      },
      [...picture],
    );

    const phone = await world.blank(PHONE);
    await phone.goto(jsQR(data, width, height).data);
    await shows(phone, /one/);
    await button(phone, "Open the sidebar").tap();
    await button(phone, /second/).tap();
    await shows(phone, /two/);
    await button(desktop, "Close dialog").click();
    await button(desktop, "Revoke Phone").waitFor();

    const devtools = await phone.context().newCDPSession(phone);
    const { errors, manifest } = await devtools.send("Page.getAppManifest");
    assert.deepEqual(
      [errors, manifest.startUrl, manifest.display],
      [[], `${world.relay.url}/`, "kStandalone"],
    );
    for (const { url } of manifest.icons) assert.equal((await fetch(url)).status, 200);
  },
);
