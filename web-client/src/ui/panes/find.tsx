// The search box of a pane.
import { CaseSensitive, ChevronDown, ChevronUp, Regex, X } from "lucide-preact";
import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { MATCH_COLOURS } from "../../terminal/themes";
import type { View } from "../../terminal/view";
import { useApp } from "../app";
import { IconButton, VERBATIM } from "../parts/controls";

function compiles(pattern: string): boolean {
  try {
    return !!new RegExp(pattern);
  } catch {
    return false;
  }
}

interface FindProps {
  view: View;
  /** For the pane, which decides whether the box or the terminal has the keyboard. */
  box: RefObject<HTMLInputElement | null>;
}

export function Find({ view, box }: FindProps): JSX.Element {
  const app = useApp();
  const { search } = view;
  const [query, setQuery] = useState("");
  const [caseSensitive, setCaseSensitive] = useState(false);
  const [regex, setRegex] = useState(false);
  const [found, setFound] = useState({ resultIndex: -1, resultCount: 0 });
  const valid = !regex || compiles(query);
  const colours = MATCH_COLOURS[app.shared.scheme.value];
  const ruler = {
    matchOverviewRuler: colours.activeMatchBackground,
    activeMatchColorOverviewRuler: colours.activeMatchBackground,
  };
  const options = { caseSensitive, regex, decorations: { ...colours, ...ruler } };
  // From the end, since what one looks for in a terminal is most often recent.
  const older = (): void =>
    void (valid && search?.findPrevious(query, options) && view.revealSelection());
  const newer = (): void =>
    void (valid && search?.findNext(query, options) && view.revealSelection());
  const clear = (): void => {
    search?.clearDecorations();
    view.term.clearSelection();
  };

  useLayoutEffect(
    () => () => {
      if (app.finding.peek()?.id === view.id) app.finding.value = null;
    },
    [view],
  );
  useLayoutEffect(() => {
    const listener = search?.onDidChangeResults(setFound);
    return () => {
      listener?.dispose();
      search?.clearDecorations();
    };
  }, [search]);
  useLayoutEffect(() => {
    clear();
    if (query) older();
  }, [search, query, caseSensitive, regex]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing) return;
    if (event.key === "Escape") app.finding.value = null;
    else if (event.key === "Enter" && event.target === box.current)
      (event.shiftKey ? newer : older)();
  };
  const { resultIndex, resultCount } = found;
  const tally =
    resultCount === 0
      ? "No matches"
      : resultIndex < 0
        ? `${resultCount}+`
        : `${resultIndex + 1} of ${resultCount}`;
  return (
    <div class="find" role="search" onKeyDown={onKeyDown}>
      <input
        {...VERBATIM}
        ref={box}
        aria-label="Find in the terminal"
        placeholder="Find"
        onInput={(event) => setQuery(event.currentTarget.value)}
      />
      <output>{search && query && (valid ? tally : "Bad pattern")}</output>
      <IconButton
        icon={CaseSensitive}
        label="Match case"
        pressed={caseSensitive}
        onClick={() => setCaseSensitive(!caseSensitive)}
      />
      <IconButton
        icon={Regex}
        label="Regular expression"
        pressed={regex}
        onClick={() => setRegex(!regex)}
      />
      <IconButton icon={ChevronUp} label="Older match" onClick={older} />
      <IconButton icon={ChevronDown} label="Newer match" onClick={newer} />
      <IconButton icon={X} label="Close search" onClick={() => (app.finding.value = null)} />
    </div>
  );
}
