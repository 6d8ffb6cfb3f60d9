// The terminal's colours, for xterm.js and for the answers that the server gives to colour queries.
import type { ITheme } from "@xterm/xterm";
import type { Theme } from "../generated/protocol";

export type Scheme = "dark" | "light";

const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"] as const;

/** The backgrounds are `--canvas` of styles/tokens.css. */
const COLOURS = {
  dark: {
    foreground: "#d7dde5",
    background: "#0e1116",
    cursor: "#5eead4",
    selection: "#2c4a5c",
    normal: [
      "#2a303a",
      "#f47d77",
      "#6fcf8b",
      "#e3b85c",
      "#6cb0f5",
      "#c79bf2",
      "#56cdd3",
      "#c2c9d3",
    ],
    bright: [
      "#808b9a",
      "#ff9d97",
      "#8fe3a6",
      "#f2cf82",
      "#93c7ff",
      "#dab8ff",
      "#84e3e7",
      "#f4f7fa",
    ],
  },
  light: {
    foreground: "#1f2630",
    background: "#ffffff",
    cursor: "#0f766e",
    selection: "#bfe3ea",
    normal: [
      "#1f2630",
      "#c2302a",
      "#1a7538",
      "#8a5d00",
      "#1660c4",
      "#8440c9",
      "#0d737d",
      "#6a7380",
    ],
    bright: [
      "#5a6472",
      "#d4352e",
      "#1c833d",
      "#996800",
      "#1f6fdb",
      "#9350dc",
      "#0f808b",
      "#8a939f",
    ],
  },
} as const;

export const MATCH_COLOURS = {
  dark: { matchBackground: "#4a3f1c", activeMatchBackground: "#8a6a14" },
  light: { matchBackground: "#fdf0b8", activeMatchBackground: "#f7cf57" },
} as const;

export function xtermTheme(scheme: Scheme): ITheme {
  const { foreground, background, cursor, selection, normal, bright } = COLOURS[scheme];
  const named = NAMES.flatMap((name, at) => [
    [name, normal[at]],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, bright[at]],
  ]);
  const rest = {
    cursorAccent: background,
    selectionBackground: selection,
    overviewRulerBorder: background,
  };
  return { foreground, background, cursor, ...rest, ...(Object.fromEntries(named) as ITheme) };
}

export function wireTheme(scheme: Scheme): Theme {
  const { foreground, background, cursor, normal, bright } = COLOURS[scheme];
  const palette = [...normal, ...bright].map(rgb);
  return { foreground: rgb(foreground), background: rgb(background), cursor: rgb(cursor), palette };
}

function rgb(hex: string): [number, number, number] {
  const value = Number.parseInt(hex.slice(1), 16);
  return [value >> 16, (value >> 8) & 0xff, value & 0xff];
}
