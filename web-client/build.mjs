// Bundles the page into a folder: `node build.mjs OUT [--quick]`. Cargo runs it from gateway/build.rs.
//
// Each file is written plain and, unless it is compressed already, as NAME.gz and NAME.br too.
// OUT/assets.txt lists the names, each with a hash of its content.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import zlib from "node:zlib";
import { build } from "esbuild";

const root = path.dirname(fileURLToPath(import.meta.url));
const [target, flag] = process.argv.slice(2);
if (!target) throw new Error("usage: node build.mjs OUT [--quick]");
const out = path.resolve(target);
// The best level takes seconds, which a debug build should not wait for.
const brotliLevel = flag === "--quick" ? 5 : 11;

const common = {
  absWorkingDir: root,
  bundle: true,
  minify: true,
  target: ["chrome111", "firefox121", "safari16.4"],
  write: false,
  logLevel: "warning",
};
const { outputFiles, metafile } = await build({
  ...common,
  entryPoints: ["src/main.tsx"],
  outdir: path.join(out, "assets"),
  entryNames: "[name]-[hash]",
  chunkNames: "[name]-[hash]",
  assetNames: "[name]-[hash]",
  splitting: true,
  format: "esm",
  loader: { ".woff2": "file", ".lazy.css": "text" },
  legalComments: "none",
  metafile: true,
});
// Beside the page and under a fixed name, which makes the page its scope.
const worker = await build({ ...common, entryPoints: ["src/service-worker/main.ts"] });

const files = new Map(outputFiles.map((file) => [path.relative(out, file.path), file.contents]));
files.set("service-worker.js", worker.outputFiles[0].contents);
for (const name of fs.readdirSync(path.join(root, "static"))) {
  files.set(name, fs.readFileSync(path.join(root, "static", name)));
}
const bundled = (ending) =>
  [...files.keys()].find((name) => name.startsWith("assets/main-") && name.endsWith(ending));
const page = String(files.get("index.html"))
  .replace("{script}", bundled(".js"))
  .replace("{style}", bundled(".css"));
files.set("index.html", Buffer.from(page));
files.set("licenses.txt", Buffer.from(licenses(Object.keys(metafile.inputs))));

fs.mkdirSync(path.join(out, "assets"), { recursive: true });
let list = "";
for (const [name, plain] of files) {
  const params = { [zlib.constants.BROTLI_PARAM_QUALITY]: brotliLevel };
  fs.writeFileSync(path.join(out, name), plain);
  if (!/\.(woff2|png)$/.test(name)) {
    fs.writeFileSync(path.join(out, `${name}.gz`), zlib.gzipSync(plain, { level: 9 }));
    fs.writeFileSync(path.join(out, `${name}.br`), zlib.brotliCompressSync(plain, { params }));
  }
  list += `${name} ${createHash("sha256").update(plain).digest("hex").slice(0, 16)}\n`;
}
fs.writeFileSync(path.join(out, "assets.txt"), list);

/** The licence of every package that the bundle draws on. */
function licenses(inputs) {
  const folders = new Set(
    inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const notice = (folder) => {
    const file = fs.readdirSync(path.join(root, folder)).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} is bundled but has no licence file`);
    return `== ${folder.split("node_modules/").pop()} ==\n\n${fs.readFileSync(path.join(root, folder, file))}\n`;
  };
  return [...folders].sort().map(notice).join("\n");
}
