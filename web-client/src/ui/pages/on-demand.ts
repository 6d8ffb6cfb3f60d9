// The pages, dialogs and cards that a first visit does not download. They are one chunk, since the
// code that separate chunks share would cost the first visit more requests. The health page is not
// among them, because it must open while the server cannot be reached.
export { TurnFailure } from "../agents/failure";
export { MessageChip, Messages } from "../agents/messages";
export { QuestionCard } from "../agents/question";
export { NewAgent } from "../agents/start";
export { PushSettings, renewPush, unsubscribe } from "../dialogs/push";
export { Release } from "../dialogs/release";
export { Share } from "../dialogs/share";
export { alertOfAllHosts } from "../hosts/alerts";
export { EarlierRelease, NotReached, UpgradeFirst } from "../hosts/placeholders";
export { HostSections } from "../hosts/sections";
export { Previews } from "../previews/list";
export { SignIn } from "../previews/sign-in";
export { Changes } from "../review/changes";
export { AddRepo } from "../worktrees/add-repo";
export { NewWorktree } from "../worktrees/create";
export { RemoveWorktree } from "../worktrees/remove";
export { TrustScript } from "../worktrees/trust-script";
export { Devices } from "./devices";
export { Rescues } from "./rescues";
