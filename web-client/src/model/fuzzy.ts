// Ranks the palette's entries against what has been typed.

/** Higher is better; null if some word of the query is not in the text, not even with gaps. */
function score(query: string, text: string): number | null {
  const haystack = text.toLowerCase();
  let total = 0;
  for (const word of query.toLowerCase().split(/\s+/).filter(Boolean)) {
    const at = haystack.indexOf(word);
    if (at >= 0)
      total += (at === 0 ? 300 : /\W/.test(haystack.charAt(at - 1)) ? 200 : 100) - Math.min(at, 50);
    else if (!spells(word, haystack)) return null;
  }
  return total;
}

function spells(word: string, text: string): boolean {
  let at = 0;
  return [...word].every((letter) => (at = text.indexOf(letter, at) + 1) > 0);
}

export function rank<T>(query: string, items: readonly T[], text: (item: T) => string): T[] {
  const scored = items.flatMap((item) => {
    const points = score(query, text(item));
    return points === null ? [] : [{ item, points }];
  });
  return scored.sort((a, b) => b.points - a.points).map(({ item }) => item);
}
