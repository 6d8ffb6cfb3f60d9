// Lets xterm.js style itself under a content security policy that forbids inline styles.
//
// It writes `<style>` elements and `style` attributes, which the policy blocks. The same rules are
// allowed through the CSS object model, which only the page's own script can reach.

/** Stands in for a `<style>` element: its text is a style sheet for as long as it is in the page. */
class AdoptedStyle extends HTMLElement {
  private readonly sheet = new CSSStyleSheet();

  override get textContent(): string {
    return "";
  }

  override set textContent(rules: string | null) {
    this.sheet.replaceSync(rules ?? "");
  }

  connectedCallback(): void {
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.sheet];
  }

  disconnectedCallback(): void {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter(
      (sheet) => sheet !== this.sheet,
    );
  }
}

/** Call once. xterm.js has a `documentOverride` option, but its scroll bar does not honour it. */
export function routeStylesThroughCssom(): void {
  customElements.define("adopted-style", AdoptedStyle);
  const create = document.createElement.bind(document);
  document.createElement = (name: string, options?: ElementCreationOptions): HTMLElement =>
    create(name === "style" ? "adopted-style" : name, options);
  HTMLSpanElement.prototype.setAttribute = function (name: string, value: string): void {
    if (name === "style") this.style.cssText = value;
    else Element.prototype.setAttribute.call(this, name, value);
  };
}
