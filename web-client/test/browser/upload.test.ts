// Files that are pasted, dropped or chosen reach the terminal's folder, and their paths are typed.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { becomes, eventually } from "../support/wait";
import { choose, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario(
  "a file arrives whole across a lost link, under a safe name, and goes with its terminal",
  async (world) => {
    const { server, relay } = world;
    const { id } = await server.run("agent", "stty raw -echo; printf ready; exec cat > keys");
    const page = await world.open();
    await shows(page, /ready/);
    const path = (index) =>
      eventually(() => {
        const paths = fs.readFileSync(`${server.home}/keys`, "utf8").split(" ");
        assert.equal(paths.length, index + 2);
        return paths[index];
      });
    const hand = (type, name, size) =>
      pane(page)
        .locator("textarea")
        .evaluate(
          (target, [type, name, size]) => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(size).fill(65)], name));
            const init = {
              bubbles: true,
              cancelable: true,
              clipboardData: files,
              dataTransfer: files,
            };
            target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, init));
          },
          [type, name, size],
        );

    await hand("paste", "image.png", 3);
    assert.equal(fs.readFileSync(await path(0), "utf8"), "AAA");
    await hand("drop", "../../$(x) y.txt", 0);
    assert.match(
      await path(1),
      new RegExp(`^${server.root}/tmp/[^/]+/uploads/\\w+/_\\.\\.___x__y\\.txt$`),
    );

    const buffer = randomBytes(1_500_000);
    let replies = 0;
    relay.toPage = ({ result }) => result?.path === undefined || ++replies < 3;
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      choose(page, "Upload a file"),
    ]);
    await chooser.setFiles({ name: "photo.jpg", mimeType: "image/jpeg", buffer });
    await becomes(() => replies, 3);
    await page.getByRole("progressbar", { name: "Upload of photo.jpg" }).waitFor();
    relay.cut();
    relay.mend();
    const photo = await path(2);
    assert.ok(fs.readFileSync(photo).equals(buffer));

    await hand("drop", "huge.iso", (64 << 20) + 1);
    await page.getByText(/“huge.iso” was not uploaded.* 64 MiB/).waitFor();
    const watcher = await server.connect(
      (await server.call("token.create", { readOnly: true })).token,
    );
    const piece = { id, key: "k", name: "a", size: 0, offset: 0, data: "" };
    await assert.rejects(watcher.call("terminal.upload", piece), { code: "forbidden" });
    watcher.end();
    await server.call("terminal.close", { id });
    await assert.rejects(server.call("terminal.upload", piece), { code: "terminal_ended" });
    await becomes(() => fs.existsSync(photo), false);
  },
);
