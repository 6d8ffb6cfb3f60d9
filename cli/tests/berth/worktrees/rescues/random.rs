//! Random worktrees are removed both ways, and must come back with every byte and the same status.

use super::states::{DIVERGE, PRUNE};
use super::*;

/// Cases for each format of refs. `BERTH_TEST_CASES` asks for more.
const CASES: u64 = 12;

const REPOSITORY: &str = "mkdir docs; echo d > docs/d; echo e > e; ln -s a link
    printf 'data/\\n*.log\\nvendor/\\n*.tsbuildinfo\\ntarget/\\n' >> .gitignore
    git submodule -q add \"$PWD/../lib\" sub; git add -A; git commit -qm more";

/// What can be done to a whole worktree, before its files are touched.
const STATES: &[&str] = &[
    ":",
    "git checkout -q --detach; git commit -q --allow-empty -m alone",
    "git sparse-checkout set src",
    "git sparse-checkout set --sparse-index docs",
    "echo $n > e; git merge --autostash $other || :",
    "echo $n > e; git rebase --autostash $other || :",
    "git cherry-pick $other || :",
    "git update-index --split-index",
];

/// What refuses no removal.
const HARMLESS: &[&str] = &[
    "mkdir -p data/deep; echo $n > \"data/deep/$name\"",
    "mkdir -p src/data; head -c 1100000 /dev/urandom > src/data/big; ln -sf ../b src/data/link",
    "mkdir -p data/node_modules; echo $n > data/node_modules/x; echo $n > data/y; chmod 600 data/y",
    "mkdir -p node_modules/x; echo $n | tee node_modules/x/y > x.tsbuildinfo",
    "mkdir -p target; echo $n > target/out",
    "git clone -q \"$lib\" clone$n",
    "git clone -q \"$lib\" vendor/lib$n",
];

/// What only `--force` removes.
const WORK: &[&str] = &[
    "echo $n >> a",
    "echo $n >> .gitattributes.txt; git add .gitattributes.txt; echo more >> .gitattributes.txt",
    "echo $n > \"$name\"",
    "echo $n > \"$name.log\"; chmod 640 \"./$name.log\"",
    "mkdir -p new/deep; echo $n > \"new/deep/$name\"; ln -sf /nowhere new/link",
    "head -c 1100000 /dev/urandom > big$n; git add big$n",
    "head -c 1100000 /dev/urandom > big$n; git add big$n; echo more >> big$n",
    "echo $n > planned$n; git add -N planned$n",
    "rm -rf e; mkdir e; echo $n > e/inside",
    "rm -f link; echo $n > link; chmod +x link",
    "rm -rf e",
    "git rm -q --cached --ignore-unmatch -f link; echo $n > other$n",
    "git update-index --assume-unchanged .gitignore; echo \"# $n\" >> .gitignore",
    "git clone -q \"$lib\" own$n; cd own$n; git commit -q --allow-empty -m $n; echo $n > a",
    "git clone -q \"$lib\" vendor/own$n; cd vendor/own$n; echo $n > a; git stash -q; echo $n > b",
    "git submodule -q update --init; cd sub; echo $n >> a; mkdir -p own; echo '*' > own/.gitignore",
];

const NAMES: &[&str] = &["plain", "with space", "-dash", "it'\\''s", "é漢", "line\nend", "st*r"];

/// Every file that no tool rebuilds, with its mode and content, and the state of every repository.
const DESCRIBE: &str = r#"
    files() { find . \( -name .git -o -path ./node_modules -o -name '*.tsbuildinfo' \) -prune -o "$@"; }
    files ! -type d -printf '%p %y %m %l\n' | sort
    files -type f -exec cksum {} + | sort
    for repo in $(find . -name .git | sort); do (
        # Git takes the words for a detached HEAD from the reflog, which a restore starts anew.
        cd "${repo%.git}"; pwd; git status | sed 's/^HEAD detached.*/Not currently on any branch./'
        git ls-files -sv; git rev-parse HEAD; git stash list
        git rev-parse -q --verify MERGE_AUTOSTASH || :; git fsck --no-dangling --no-reflogs
    ); done"#;

/// A script that puts a worktree into a random state, and whether that holds work for certain.
fn script(random: &mut fastrand::Rng) -> (String, bool) {
    let has_work = random.u8(..3) > 0;
    let mut steps =
        vec![if has_work { random.choice(STATES) } else { random.choice(&STATES[2..4]) }];
    steps.push(random.choice(&HARMLESS[..3]));
    steps.extend((0..random.u8(..4)).map(|_| random.choice(HARMLESS)));
    steps.extend((0..if has_work { random.u8(1..7) } else { 0 }).map(|_| random.choice(WORK)));
    let lines = steps.into_iter().flatten().enumerate().map(|(number, step)| {
        format!("(n={number}; name='{}'; {step}) >&2\n", random.choice(NAMES).unwrap())
    });
    (format!("lib=$PWD/../../lib; {DIVERGE}\n{}", lines.collect::<String>()), has_work)
}

#[tokio::test]
async fn every_byte_that_is_not_disposable_comes_back_with_the_same_status() {
    let cases = std::env::var("BERTH_TEST_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let mut project = Project::start().await;
    init(&project.file("lib"));
    let mut random = fastrand::Rng::with_seed(1);
    for format in ref_formats() {
        project.repo = add(&project.client, &init_as(&project.file(format), format)).await;
        project.in_main(REPOSITORY);
        for case in 0..cases {
            let made = project.create(&format!("case{case}")).await;
            let (script, has_work) = script(&mut random);
            let context = format!("{format} {case}:\n{script}");
            let before = run(&made.path, &format!("{script}{DESCRIBE}"));
            let removal = match project.remove(&made).await {
                Ok(removal) => Some(removal),
                Err(error) => {
                    assert_eq!(error.code, Code::WouldLoseWork, "{error}\n{context}");
                    assert_eq!(run(&made.path, DESCRIBE), before, "{context}");
                    None
                }
            };
            assert_eq!(removal.is_none(), has_work, "{context}");
            let rescue = match removal {
                Some(mut removal) => removal.rescues.remove(0),
                None => project.client.call(forced(&made)).await.unwrap().rescues.remove(0),
            };
            assert!(!exists(&made.path), "{context}");
            project.in_main(PRUNE);
            if random.bool() {
                restore(&project, &rescue.id).await.expect(&context);
            } else {
                project.in_main(&rescue.restore);
            }
            cli(&project.server, &["rescue", "drop", &rescue.id]).await;
            assert_eq!(run(&made.path, DESCRIBE), before, "{context}");
            project.in_main(&format!("rm -rf {}; git worktree prune", made.path));
        }
    }
    project.finish().await;
}
