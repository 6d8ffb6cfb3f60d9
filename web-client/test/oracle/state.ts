// Everything that an xterm.js terminal shows or remembers, as named values that can be compared.
import headless from "@xterm/headless";
import { emulationOptions, installEmulation } from "../../src/terminal/emulation";

const HAS_EXTENDED = 0x10000000;
const FLAGS = 0xfc000000 & ~HAS_EXTENDED;
const UNDERLINED = 0x10000000;
const COLOR = 0x03ffffff;

export function run(cols, rows, scrollback, bytes) {
  const term = new headless.Terminal({ ...emulationOptions, cols, rows, scrollback, logLevel: "off" });
  installEmulation(term);
  const core = term._core;
  const input = core._inputHandler;
  const effects = [];
  term.onData((reply) => effects.push(`reply ${JSON.stringify(reply)}`));
  term.onBell(() => effects.push("bell"));
  const palette = watchPalette(input);
  const links = watchLinks(core._oscLinkService);
  input.parse(bytes);

  const state = new Map();
  const style = (pen) => describeStyle(pen, links);
  for (const name of ["normal", "alt"]) describeBuffer(name, core.buffers[name], style, state);
  state.set("active buffer", term.buffer.active.type);
  state.set("cursor", [core.buffer.x, core.buffer.y]);
  state.set("cursor hidden", core.coreService.isCursorHidden);
  state.set("pen", style(input._curAttrData));
  state.set("charsets", describeCharsets(input._charsetService._charsets, input._charsetService.glevel));
  state.set("modes", [core.coreService.modes, core.coreService.decPrivateModes]);
  state.set("newline mode and blinking", [term.options.convertEol, term.options.cursorBlink]);
  state.set("separate emoji", core.berthSeparatesEmoji ?? false);
  state.set("side margins", [core.berthAllowsMargins ?? false, core.berthMargins]);
  state.set("mouse", [core.coreMouseService.activeProtocol, core.coreMouseService.activeEncoding]);
  state.set("titles", [input._windowTitle, input._windowTitleStack]);
  state.set("palette", [...palette].toSorted(([a], [b]) => a - b));

  const active = term.buffer.active;
  const screen = Array.from({ length: rows }, (_, y) => plainRow(active.getLine(active.baseY + y)));
  term.dispose();
  return { state, effects, screen };
}

/** A headless terminal has no theme, so the changes are collected as a browser's would apply them. */
function watchPalette(input) {
  const [SET, RESTORE] = [1, 2];
  const palette = new Map();
  input.onColor((requests) => {
    for (const { type, index, color } of requests) {
      if (type === SET) palette.set(index, color);
      if (type !== RESTORE) continue;
      for (const key of palette.keys()) if (index === undefined ? key < 256 : key === index) palette.delete(key);
    }
  });
  return palette;
}

/** Ids differ from one terminal to the next, so links are compared by what they say. */
function watchLinks(service) {
  const links = new Map();
  const register = service.registerLink.bind(service);
  service.registerLink = (link) => {
    const id = register(link);
    links.set(id, `${link.id ?? ""};${link.uri}`);
    return id;
  };
  return links;
}

function describeStyle(pen, links) {
  if (pen.fg === 0 && pen.bg === 0) return "";
  const colors = [pen.getFgColorMode() >> 24, pen.getFgColor(), pen.getBgColorMode() >> 24, pen.getBgColor()];
  const parts = [...colors, (pen.fg & 0xfc000000) >>> 26, (pen.bg & FLAGS) >>> 26];
  if (pen.hasExtendedAttrs() && !pen.extended.isEmpty()) {
    parts.push(pen.fg & UNDERLINED ? (pen.extended._ext >> 26) & 7 : 0, describeUnderlineColor(pen));
    parts.push(links.get(pen.extended.urlId) ?? "");
  }
  const text = parts.join();
  return text === "0,-1,0,-1,0,0" ? "" : `{${text}}`;
}

function describeUnderlineColor(pen) {
  const color = pen.extended.underlineColor & COLOR;
  return color >> 24 === 2 ? `index ${color & 0xff}` : color;
}

function describeCharsets(sets, level) {
  return [level, ...[0, 1, 2, 3].map((index) => Object.values(sets[index] ?? {}).join(""))];
}

/** A cell in which nothing was printed counts as a space: both look, copy and search the same. */
function cellText(cell) {
  const text = cell.getChars();
  if (text === "") return cell.getWidth() === 0 ? "" : " ";
  return /^[\p{Mn}\p{Me}\u200d]/u.test(text) ? ` ${text}` : text;
}

function plainRow(line) {
  return Array.from({ length: line.length }, (_, x) => cellText(line.getCell(x))).join("").replace(/ +$/, "");
}

function describeBuffer(name, buffer, style, state) {
  const saved = buffer.berthSaved;
  const { x = 0, y = 0, sets = [], level = 0 } = saved ?? {};
  const pen = saved?.pen.clone();
  if (pen) {
    // Restoring the cursor leaves the link as it is.
    pen.extended.urlId = 0;
    pen.updateExtended();
  }
  state.set(`${name} saved cursor`, [Math.min(x, buffer._cols - 1), y, pen ? style(pen) : "", describeCharsets(sets, level)]);
  state.set(`${name} region`, [buffer.scrollTop, buffer.scrollBottom]);
  const tabs = Object.keys(buffer.tabs).map(Number);
  state.set(`${name} tabs`, tabs.filter((column) => column < buffer._cols));
  state.set(`${name} length`, buffer.lines.length);
  const cell = new (buffer.getNullCell().constructor)();
  for (let index = 0; index < buffer.lines.length; index++) {
    const line = buffer.lines.get(index);
    let row = line.isWrapped ? "wrapped:" : "";
    for (let column = 0; column < line.length; column++) {
      line.loadCell(column, cell);
      row += `${style(cell)}${cellText(cell)}|`;
    }
    state.set(`${name} row ${index - buffer.ybase}`, row);
  }
}
