//! Rescues on real disks: one that loses power, and one that is reached over a network.

use berth_loadtest::fault::{Kind, isolated};

use super::*;

#[tokio::test]
async fn a_power_cut_just_after_a_removal_loses_nothing() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let mut server = builder().prepare().unwrap();
        // As git before 2.36, which does not know the setting.
        let real = run(server.root(), "which git");
        let script = format!("#!/bin/sh\nexec {real} -c core.fsync=none \"$@\"");
        run(server.root(), &format!("mkdir bin; cat > bin/git <<'END'\n{script}\nEND\nchmod +x bin/git"));
        let path = format!("{}/bin:{}", server.root().display(), std::env::var("PATH").unwrap());
        server.set_env("PATH", path);
        let mut project = Project::of(server).await;
        project.repo = add(&project.client, &init(&disk.path().join("cut"))).await;
        ignore(&project, "data/");
        let made = project.create("x").await;
        run(&made.path, &format!("sync -f .; {DATA}; echo staged > a; git add a; echo edit > a"));
        let id = save(&project, &made).await;

        // The image has only what has reached the device.
        let image = project.file("image");
        as_root(|| run("/", &format!("install -m 666 {} {}", disk.image().display(), image.display())));
        let restored = run(
            project.server.root(),
            &format!(
                "PATH=$PATH:/usr/sbin; e2fsck -fy image >&2 || [ $? = 1 ]; debugfs -R 'rdump cut .' image
                cd cut; git worktree prune; sh .git/berth/rescue/{id}/restore.sh ../back >&2
                cd ../back; git show :a; cat a data/*"
            ),
        );
        assert_eq!(restored, "staged\nedit\n1,2,3");
        project.finish().await;
    })
    .await;
}

#[tokio::test]
async fn a_folder_is_kept_on_a_filesystem_whose_rename_takes_no_flags() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let mut project = Project::start().await;
        project.repo = add(&project.client, &init(&disk.path().join("remote"))).await;
        ignore(&project, "data/");
        let made = project.create("x").await;
        run(&made.path, DATA);
        restore(&project, &save(&project, &made).await).await.unwrap();
        assert_eq!(run(&made.path, "cat data/*"), "1,2,3");
        project.finish().await;
    })
    .await;
}
