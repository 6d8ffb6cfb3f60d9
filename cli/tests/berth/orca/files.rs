//! Writing, searching and watching files, and pasted images.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn at(path: &str) -> Value {
    json!({ "relativePath": path })
}

#[tokio::test]
async fn files_are_written_and_nothing_is_replaced_unasked() {
    let mut setup = Setup::start().await;
    run(&setup.path, "chmod 750 a; ln -s a link");
    setup
        .in_main("files.write", json!({ "relativePath": "link", "content": "\u{feff}é\r\n" }))
        .await;
    assert_eq!(
        run(&setup.path, "stat -c %a a; readlink link; od -An -tx1 a"),
        "750\na\n ef bb bf c3 a9 0d 0a"
    );
    setup.in_main("files.write", json!({ "relativePath": "src/b", "content": "" })).await;
    setup.in_main("files.createFile", at("new/deep/empty")).await;
    setup.in_main("files.createDir", at("folder")).await;
    setup
        .in_main("files.writeBase64", json!({ "relativePath": "up.tmp", "contentBase64": "AAE=" }))
        .await;
    let piece = json!({ "relativePath": "up.tmp", "contentBase64": "Ag==", "append": true });
    setup.in_main("files.writeBase64Chunk", piece).await;
    setup
        .in_main(
            "files.commitUpload",
            json!({ "tempRelativePath": "up.tmp", "finalRelativePath": "up" }),
        )
        .await;
    setup
        .in_main(
            "files.copy",
            json!({ "sourceRelativePath": "up", "destinationRelativePath": "folder/up" }),
        )
        .await;
    setup
        .in_main(
            "files.rename",
            json!({ "oldRelativePath": "folder", "newRelativePath": "new/folder" }),
        )
        .await;
    assert_eq!(
        run(&setup.path, "cat src/b new/deep/empty new/folder/up | od -An -tx1").trim(),
        "00 01 02"
    );
    let stat = setup.in_main("files.stat", at("up")).await;
    assert!(
        stat["size"] == 3 && stat["isDirectory"] == false && stat["mtime"].as_u64() > Some(1 << 40),
        "{stat}"
    );
    assert!(
        setup
            .try_in_main("files.stat", at("folder"))
            .await
            .unwrap_err()
            .to_string()
            .contains("ENOENT")
    );

    let before = run(&setup.path, "git status -suall; cat a");
    for (method, params) in [
        ("files.createFile", at("a")),
        ("files.createDirNoClobber", at("src")),
        ("files.writeBase64", json!({ "relativePath": "a", "contentBase64": "" })),
        ("files.rename", json!({ "oldRelativePath": "up", "newRelativePath": "a" })),
        ("files.copy", json!({ "sourceRelativePath": "up", "destinationRelativePath": "a" })),
    ] {
        assert_eq!(code(setup.try_in_main(method, params).await), "already_exists", "{method}");
    }
    assert_eq!(code(setup.try_in_main("files.write", at("a")).await), "invalid_argument");
    assert_eq!(run(&setup.path, "git status -suall; cat a"), before);
    setup.finish().await;
}

#[tokio::test]
async fn no_change_leaves_the_worktree_or_touches_gits_files() {
    let mut setup = Setup::start().await;
    run(
        &setup.path,
        "mkdir ../outside; echo kept > ../outside/f; ln -s ../outside out; ln -s .git meta",
    );
    let state = "ls -R ../outside; cat ../outside/f .git/HEAD a";
    let before = run(&setup.path, state);
    let absolute = format!("{}/outside/f", setup.server.root().display());
    for path in
        ["../outside/f", "out/f", "out/new/f", &absolute, ".git/HEAD", "meta/HEAD", ".git", "."]
    {
        for (method, params) in [
            ("files.write", json!({ "relativePath": path, "content": "x" })),
            ("files.delete", at(path)),
            ("files.rename", json!({ "oldRelativePath": path, "newRelativePath": "taken" })),
            ("files.rename", json!({ "oldRelativePath": "a", "newRelativePath": path })),
        ] {
            assert!(setup.try_in_main(method, params).await.is_err(), "{method} {path}");
        }
    }
    let elsewhere =
        json!({ "relativePath": "a", "content": "x", "expectedExecutionHostId": "ssh:other" });
    assert_eq!(code(setup.try_in_main("files.write", elsewhere).await), "invalid_argument");
    setup.in_main("files.delete", at("out")).await;
    assert_eq!(run(&setup.path, state), before);
    setup.finish().await;
}

#[tokio::test]
async fn a_delete_saves_first_and_refuses_what_it_cannot_save() {
    let mut setup = Setup::start().await;
    run(
        &setup.path,
        "echo secret > src/.env; echo edited > src/b; git init -q nested; echo own > nested/f",
    );
    setup.in_main("files.delete", json!({ "relativePath": "src", "recursive": true })).await;
    let restore = "test ! -e src; git restore --source=$(git for-each-ref --format='%(refname)' refs/berth) src";
    assert_eq!(run(&setup.path, &format!("{restore}; cat src/.env src/b")), "secret\nedited");
    assert_eq!(code(setup.try_in_main("files.delete", at("nested")).await), "limit_reached");
    assert_eq!(run(&setup.path, "cat nested/f"), "own");
    setup.finish().await;
}

#[tokio::test]
async fn contents_and_names_are_searched() {
    let mut setup = Setup::start().await;
    run(
        &setup.path,
        r"printf '\357\273\277😀 Cart (cart)\r\ncarts\r\n' > src/Cart.ts; echo cart > .env; printf 'cart\0' > data
        printf '%05000d cart' 0 > scripts-art.md",
    );
    let mut places = async |params: Value| {
        let found = setup.in_main("files.search", params).await;
        let places = found["files"].as_array().unwrap().iter().flat_map(|file| {
            file["matches"].as_array().unwrap().iter().map(|it| {
                let shown: Vec<_> = it["lineContent"].as_str().unwrap().encode_utf16().collect();
                let start = it["displayColumn"].as_u64().unwrap() as usize - 1;
                let text = String::from_utf16(
                    &shown[start..][..it["matchLength"].as_u64().unwrap() as usize],
                );
                format!(
                    "{}:{}:{}:{}",
                    file["relativePath"].as_str().unwrap(),
                    it["line"],
                    it["column"],
                    text.unwrap()
                )
            })
        });
        places.collect::<Vec<_>>().join(" ")
    };
    let all = "scripts-art.md:1:5002:cart src/Cart.ts:1:4:Cart src/Cart.ts:1:10:cart src/Cart.ts:2:1:cart";
    assert_eq!(places(json!({ "query": "cart" })).await, all);
    let exact = json!({ "query": "cart", "wholeWord": true, "caseSensitive": true, "includePattern": "*.ts, *.js" });
    assert_eq!(places(exact).await, "src/Cart.ts:1:10:cart");
    assert_eq!(places(json!({ "query": "(cart" })).await, "src/Cart.ts:1:9:(cart");
    assert_eq!(places(json!({ "query": "ts$", "useRegex": true })).await, "src/Cart.ts:2:4:ts");
    assert_eq!(
        places(json!({ "query": "cart", "excludePattern": "src" })).await,
        "scripts-art.md:1:5002:cart"
    );
    assert_eq!(
        setup.in_main("files.search", json!({ "query": "cart", "maxResults": 2 })).await["truncated"],
        true
    );
    let broken = json!({ "query": "(", "useRegex": true });
    assert_eq!(code(setup.try_in_main("files.search", broken).await), "invalid_argument");

    let named = setup.in_main("files.searchPaths", json!({ "query": "cart" })).await;
    assert_eq!(each(&named["files"], "relativePath"), ["src/Cart.ts", "scripts-art.md"]);
    let absolute = format!("{}/src/b", setup.path.display());
    for (text, path) in
        [("src/../a", Some("a")), (&absolute, Some("src/b")), ("none", None), ("/etc/passwd", None)]
    {
        let found = setup.in_main("files.resolveTerminalPath", json!({ "pathText": text })).await;
        assert_eq!(found["relativePath"].as_str().filter(|_| found["exists"] == true), path);
    }
    setup.finish().await;
}

#[tokio::test]
async fn a_watcher_hears_of_each_edit_until_it_leaves() {
    let mut setup = Setup::start().await;
    let version = async |after| {
        let watch =
            berth_shared::methods::FilesWatch { worktree: setup.path.display().to_string(), after };
        setup.owner.call(watch).await.unwrap().version
    };
    // The repository's watcher reports once as it starts.
    version(Some(0)).await;
    let watch = setup.remote.ask("files.watch", json!({ "worktree": setup.main })).await;
    let ready = setup.remote.answer(&watch).await.unwrap();
    for text in ["first", "second"] {
        run(&setup.path, &format!("echo {text} > src/b"));
        assert_eq!(setup.remote.answer(&watch).await.unwrap()["events"][0]["kind"], "overflow");
    }
    setup.call("files.unwatch", json!({ "subscriptionId": ready["subscriptionId"] })).await;
    setup.remote.event(&watch, |event| event["type"] == "end").await;
    setup.finish().await;
}

#[tokio::test]
async fn a_pasted_image_goes_to_the_terminal_in_use_and_leaves_with_it() {
    let mut setup = Setup::start().await;
    let small = json!({ "contentBase64": "AAE=" });
    assert_eq!(
        code(setup.remote.call("clipboard.saveImageAsTempFile", small.clone()).await),
        "no_active_terminal"
    );
    setup.terminal("").await;
    let used = setup.terminal("").await;
    setup.call("terminal.send", json!({ "terminal": used, "text": " " })).await;
    let saved = setup.call("clipboard.saveImageAsTempFile", small).await;
    assert_eq!(std::fs::read(saved.as_str().unwrap()).unwrap(), [0, 1]);

    let image: Vec<u8> = (0..1_200_000u32).map(|it| (it % 251) as u8).collect();
    let text = BASE64_STANDARD.encode(&image);
    let start = json!({ "expectedBase64Length": text.len() });
    let upload = setup.call("clipboard.startImageUpload", start.clone()).await;
    for offset in (0..text.len()).step_by(400_000) {
        let piece = json!({ "uploadId": upload["uploadId"], "offset": offset, "contentBase64": text[offset..][..400_000] });
        setup.call("clipboard.appendImageUploadChunk", piece.clone()).await;
        assert_eq!(
            code(setup.remote.call("clipboard.appendImageUploadChunk", piece).await),
            "invalid_argument"
        );
    }
    let path =
        PathBuf::from(setup.call("clipboard.commitImageUpload", upload).await.as_str().unwrap());
    assert!(std::fs::read(&path).unwrap() == image);
    setup.call("terminal.close", json!({ "terminal": used })).await;
    eventually("the image to go", async || !path.exists()).await;

    let mut open = Vec::new();
    while let Ok(upload) = setup.remote.call("clipboard.startImageUpload", start.clone()).await {
        open.push(upload);
    }
    assert_eq!(open.len(), 4);
    setup.call("clipboard.abortImageUpload", open.remove(0)).await;
    let unfinished = setup.call("clipboard.startImageUpload", start).await;
    assert_eq!(
        code(setup.remote.call("clipboard.commitImageUpload", unfinished).await),
        "invalid_argument"
    );
    setup.finish().await;
}
