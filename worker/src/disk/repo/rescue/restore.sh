# shellcheck shell=sh disable=SC2154
#
# The lines above say what was saved:
#   to      where the worktree goes
#   head    the commit that it had checked out; empty if git could not tell
#   branch  the branch that it was on, if any; `unborn` is set if that had no commit yet
#   ref     a commit shaped like a stash, which holds its index; empty if there is none
#   state   the folder of the save that `ref` belongs to
#   strays  other commits that were on no branch, which the refs in `holders` keep
#
# The files are put together in a draft beside the folder, which then takes the folder's place.
# So a restore that fails leaves nothing behind, and the rescue itself is only read.
set -eu
unset CDPATH GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE

warn() { printf 'warning: %s\n' "$*"; }
git() { command git -c core.hooksPath=/dev/null "$@"; }
repo() { git --git-dir="$common" "$@"; }

erase() {
  [ -e "$1" ] || return 0
  chmod -R u+rwX -- "$1" 2>/dev/null || :
  rm -rf -- "$1"
}

clean_up() {
  erase "$draft"
  erase "$draft_git"
  if [ -z "$finished" ]; then
    [ -z "$admin" ] || rm -rf -- "$admin" "$to/.git"
    [ -z "$made" ] || rmdir -- "$to"
  fi
}

# Gives a git directory the saved index, sparse patterns and unfinished merge or rebase.
put_state() {
  if [ -f "$state/git-state.tar" ]; then
    tar -xpf "$state/git-state.tar" -C "$1"
  fi
  if [ -d "$common/git-crypt/keys" ] && [ ! -e "$1/git-crypt" ]; then
    ln -sf ../../git-crypt "$1/git-crypt"
  fi
}

# Writes the tracked files, through a git directory that is no worktree to the repository.
check_out() (
  source=${ref:-$head}
  [ ! -f "$state/absent" ] || source=$ref^2
  source=$(repo rev-parse --verify "$source^{tree}")
  mkdir -p -- "$draft_git"
  echo ../.. >"$draft_git/commondir"
  echo "$head" >"$draft_git/HEAD"
  put_state "$draft_git"
  cd -- "$files"
  export GIT_DIR="$draft_git" GIT_WORK_TREE="$files" GIT_INDEX_FILE="$draft_git/checkout"
  plain() { git -c core.sparseCheckout=false -c core.splitIndex=false -c core.fsmonitor= "$@"; }
  plain read-tree "$source"
  [ ! -f "$state/absent" ] || plain update-index --force-remove -z --stdin <"$state/absent"
  plain checkout-index --all --force
)

unpack() {
  for save in "$saved" "$saved"/later/*; do
    if [ -n "$head" ] && [ "$save" = "$state" ]; then check_out; fi
    [ ! -f "$save/files.tar" ] || tar -xpf "$save/files.tar" -C "$files"
  done
}

# A submodule gets its history inside it, and then must not look for its files elsewhere.
settle_submodules() {
  for save in "$saved" "$saved"/later/*; do
    [ ! -f "$save/histories.tar" ] || tar -xpf "$save/histories.tar" -C "$files"
  done
  find "$files" -path '*/.git/config' -type f \
    -exec env git config --file {} --unset core.worktree '^\.\./' ';' || :
}

# A server may make its data folder again while it is being removed. So the first save of a file
# gets the name, and later ones a number.
copy_folders() {
  set --
  for save in "$saved" "$saved"/later/*; do
    [ ! -d "$save/folders" ] || set -- "$save/folders" "$@"
  done
  numbered=
  [ $# -lt 2 ] || numbered=--backup=numbered
  for folders; do
    if ! cp -a $numbered -- "$folders/." "$files"; then
      [ -n "$(find "$folders" ! -type l ! -readable -print -quit)" ] || exit 1
      warn "you cannot read some of the files in $folders, so they are only there"
    fi
  done
  if [ -n "$numbered" ] && [ -n "$(find "$files" -name '*.~[0-9]*~' -print -quit)" ]; then
    warn "where a file was saved twice, the other version has a name such as NAME.~1~"
  fi
}

add() { repo worktree add --quiet --no-checkout "$@"; }

# Registers the worktree on its branch. Fails, with the reason in `why`, if that cannot be.
add_on_branch() {
  tip=$(repo rev-parse --quiet --verify "refs/heads/$branch" || :)
  if [ -z "$tip" ] && [ -n "$unborn" ]; then
    add --detach -- "$to" "$head" && git -C "$to" symbolic-ref HEAD "refs/heads/$branch"
    return
  fi
  why="it has moved"
  [ -z "$tip" ] || [ "$tip" = "$head" ] || return 1
  if [ -z "$tip" ]; then
    why=$(repo update-ref -m "berth: restored" "refs/heads/$branch" "$head" "" 2>&1) || return 1
  fi
  why=$(add -- "$to" "$branch" 2>&1)
}

# Enters the commits that were on no branch in HEAD's reflog, where git and the next removal find them.
log_commits() {
  on=$(git -C "$to" symbolic-ref --quiet HEAD || :)
  last=
  for commit in $strays $([ -n "$on" ] || echo "$head"); do
    # Git logs nothing for a ref that keeps its value.
    git -C "$to" symbolic-ref HEAD refs/heads/berth-is-restoring
    git -C "$to" update-ref --no-deref -m "commit: restored" HEAD "$commit"
    last=$commit
  done
  if [ -n "$on" ] && [ -n "$last" ]; then
    git -C "$to" symbolic-ref -m "checkout: moving from $last to $branch" HEAD "$on"
  fi
}

register() {
  why=
  if [ -z "$branch" ] || ! add_on_branch; then
    add --detach -- "$to" "$head"
    [ -z "$branch" ] || warn "HEAD is detached, and not on the branch $branch: ${why#fatal: }"
  fi
  admin=$(git -C "$to" rev-parse --absolute-git-dir)
  log_commits
  # Git has copied these from the main checkout.
  rm -f -- "$admin/config.worktree" "$admin/info/sparse-checkout"
  put_state "$admin"
  # No tree holds the empty file that the index names after `git add --intent-to-add`.
  repo hash-object -w --stdin </dev/null >/dev/null
  [ -f "$admin/index" ] || git -C "$to" read-tree "${ref:-$head}${ref:+^2}"
  [ ! -s "$state/refs" ] || git -C "$to" update-ref --no-deref --stdin <"$state/refs"
  # The rules that keep Berth's copies and links out of commits.
  rules=$admin/berth-excludes
  if [ -f "$rules/rules" ]; then
    git config --file "$rules/config" core.excludesFile "$rules/rules"
    repo config "includeIf.gitdir:$admin.path" "$rules/config" || warn "git may commit Berth's links"
  fi
  mv -- "$to/.git" "$files/.git"
}

saved=$(cd -- "$(dirname -- "$0")" && pwd -P)
common=${saved%/berth/rescue/*}
state=$saved$state
made='' admin='' finished=''
[ -e "$to" ] || made=yes
mkdir -p -- "$to"
if [ -n "$(ls -A -- "$to")" ]; then
  printf '%s is not empty; name another folder\n' "$to" >&2
  exit 1
fi
to=$(cd -- "$to" && pwd -P)
# Always the same for one folder, so that the next restore clears away what a kill has left.
number=$(printf %s "$to" | cksum | cut -d ' ' -f 1)
draft=${to%/*}/.berth-restore-$number
draft_git=$common/berth/restore-$number
files=$draft/files
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
erase "$draft"
erase "$draft_git"
mkdir -p -- "$files"
echo '*' >"$draft/.gitignore"
[ -z "$head" ] || head=$(repo rev-parse --verify "$head^{commit}")

unpack
copy_folders
settle_submodules
if [ -n "$head" ] && [ ! -e "$files/.git" ]; then
  register
else
  warn "git could not read the worktree when it was saved, so only its files are back"
fi
mv -T -- "$files" "$to"
finished=yes
[ -z "$admin" ] || git -C "$to" update-index -q --unmerged --refresh >/dev/null || :
[ -z "$holders" ] || warn "it had commits on no branch: see git reflog, or $holders"
printf 'Restored to %s\n' "$to"
