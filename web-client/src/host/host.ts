// All that the page holds of one server.
import type { Link } from "../link/link";
import { Activity } from "../model/activity";
import { Health } from "../model/health";
import type { KeyValueStore } from "../model/key-value-store";
import { Marks } from "../model/marks";
import { Store } from "../model/store";
import { Uploads } from "../model/uploads";
import type { Surroundings } from "../terminal/view";
import { Views } from "../terminal/views";

/** One server: the link to it, the replica of its workspace, and the views of its terminals. */
export class Host {
  readonly store: Store;
  readonly health: Health;
  readonly activity: Activity;
  readonly uploads: Uploads;
  readonly views: Views;
  /** The last kill for memory that was dismissed in each terminal. */
  readonly knownKills: Marks;

  /** `device` outlasts the page, and is this host's alone. `page` is what its views need of the page. */
  constructor(
    readonly link: Link,
    device: KeyValueStore,
    page: Omit<Surroundings, "store" | "uploads">,
  ) {
    this.store = new Store(link, device);
    this.health = new Health(link);
    this.activity = new Activity(this.store, device);
    this.knownKills = new Marks("kill:", device, this.store.allTerminals);
    this.uploads = new Uploads(link);
    this.views = new Views({ ...page, store: this.store, uploads: this.uploads });
  }
}
