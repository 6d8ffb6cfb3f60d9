// Colours code. This file and its grammars are fetched only when a diff is first shown.
import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import kotlin from "highlight.js/lib/languages/kotlin";
import markdown from "highlight.js/lib/languages/markdown";
import php from "highlight.js/lib/languages/php";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import swift from "highlight.js/lib/languages/swift";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";

/** Longer text, such as a minified bundle, would keep the page busy. */
const LONGEST_TEXT = 50_000;
const LONGEST_LINE = 1000;

const lowlight = createLowlight({
  bash,
  cpp,
  csharp,
  css,
  go,
  ini,
  java,
  json,
  kotlin,
  markdown,
  php,
  python,
  ruby,
  rust,
  sql,
  swift,
  typescript,
  xml,
  yaml,
});
lowlight.registerAlias({ cpp: ["c", "h"], typescript: ["js", "jsx", "mjs", "cjs"] });

export interface Token {
  text: string;
  /** A class of highlight.js, such as `hljs-string`. */
  kind?: string;
}

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** The tokens of each line, or null if the file's language is unknown or the text is too long. */
export function highlight(path: string, lines: string[]): Token[][] | null {
  const language = path.slice(path.lastIndexOf(".") + 1).toLowerCase();
  const text = lines.join("\n");
  const isLong = text.length > LONGEST_TEXT || lines.some((line) => line.length > LONGEST_LINE);
  if (isLong || !lowlight.registered(language)) return null;
  const rows: Token[][] = [[]];
  const visit = (node: Node, kind?: string): void => {
    if (node.type === "element") {
      const [own] = node.properties.className as string[];
      for (const child of node.children) visit(child, own);
    } else if (node.type === "text") {
      for (const [index, part] of node.value.split("\n").entries()) {
        if (index > 0) rows.push([]);
        rows.at(-1)?.push({ text: part, kind });
      }
    }
  };
  for (const node of lowlight.highlight(language, text).children) visit(node);
  return rows;
}
