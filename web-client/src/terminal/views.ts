// The views that exist: every one that is shown, and the few that were parked last.
import type { Size } from "../link/frame";
import { until } from "../model/until";
import { type Surroundings, View } from "./view";

/** A parked view holds its history, up to some 20 MB. The server has it too, a snapshot away. */
const PARKED = 6;
/** For a host that is not the one shown, of which there can be many. */
const PARKED_ELSEWHERE = 1;

export class Views {
  /** The one shown longest ago comes first. */
  private readonly views = new Map<string, View>();
  /** The sizes that this client gave to terminals that have no view. */
  private readonly ownSizes = new Map<string, Size>();
  private sweeping = false;

  constructor(private readonly around: Surroundings) {
    around.store.scene.subscribe(() => this.sweepSoon());
  }

  /** The terminal's view, made if need be. */
  of(id: string): View {
    const view = this.views.get(id) ?? new View(id, this.around, this.ownSizes.get(id) ?? null);
    this.views.set(id, view);
    return view;
  }

  /** Whether any terminal, shown or not, has yet to take something that was typed. */
  get hasUnsentInput(): boolean {
    return [...this.views.values()].some(
      ({ stream, input }) => stream.unsent.peek() > 0 || input.owesEnter,
    );
  }

  /** Resolves once the terminal has taken all that was typed, or to false if that takes too long. */
  async inputTaken(id: string, timeoutMs: number): Promise<boolean> {
    const view = this.views.get(id);
    return !view || until(view.stream.unsent, (bytes) => bytes === 0, timeoutMs);
  }

  /** This client started the terminal with this size, so it leads until another viewer types. */
  started(id: string, size: Size): void {
    const view = this.views.get(id);
    if (view) view.claim();
    else this.ownSizes.set(id, size);
  }

  park(view: View): void {
    view.park();
    if (this.views.delete(view.id)) this.views.set(view.id, view);
    this.sweepSoon();
  }

  /** After the page has been drawn, so that a view that only moves is not taken for parked. */
  private sweepSoon(): void {
    if (this.sweeping) return;
    this.sweeping = true;
    setTimeout(() => {
      this.sweeping = false;
      this.sweep();
    });
  }

  private sweep(): void {
    const { terminals } = this.around.store.scene.peek();
    const hidden = [...this.views.values()].filter((view) => !view.shown.peek());
    // An upload ends by typing its path, which takes the view's size and paste mode.
    const uploading = new Set(
      [...this.around.uploads.active.peek().values()].map(({ terminal }) => terminal),
    );
    const idle = hidden.filter(
      ({ id, stream }) => terminals.has(id) && stream.unsent.peek() === 0 && !uploading.has(id),
    );
    for (const view of [
      ...hidden.filter(({ id }) => !terminals.has(id)),
      ...idle.slice(0, this.around.isShown.peek() ? -PARKED : -PARKED_ELSEWHERE),
    ]) {
      const size = view.sizing.leads.peek() && view.sizing.actual.peek();
      if (size) this.ownSizes.set(view.id, size);
      this.views.delete(view.id);
      view.dispose();
    }
    for (const id of this.ownSizes.keys()) if (!terminals.has(id)) this.ownSizes.delete(id);
  }
}
