// One direction of a far link: it passes messages on late and in order, or holds them until told.

export class Delay {
  ms = 0;
  private isHeld = false;
  private readonly queue: { due: number; send(): void }[] = [];
  private timer: ReturnType<typeof setTimeout> | undefined;

  pass(send: () => void) {
    this.queue.push({ due: performance.now() + this.ms, send });
    this.drain();
  }

  hold() {
    this.isHeld = true;
  }

  release() {
    this.isHeld = false;
    this.drain();
  }

  private drain() {
    clearTimeout(this.timer);
    if (this.isHeld) return;
    while (this.queue[0]?.due <= performance.now()) this.queue.shift().send();
    const [next] = this.queue;
    if (next) this.timer = setTimeout(() => this.drain(), next.due - performance.now()).unref();
  }
}
