//! GitHub's issues and pull requests, through the binary, against a stand-in on loopback and a bare remote.

#[path = "../kit/mod.rs"]
mod kit;

mod connection;
mod issues;
mod pulls;
mod stand_in;
mod trust;

use kit::{Scene, column};
use stand_in::{GitHub, TOKEN};

/// A workspace whose source `gh` is asked anew each time. `keys` continues that source's table.
fn scene(github: &GitHub, keys: &str) -> Scene {
    let scene = Scene::new().with_env("GH_ENTERPRISE_TOKEN", TOKEN);
    let every = if keys.contains("every =") { "" } else { "every = \"0s\"" };
    let api_url = github.api_url();
    scene.config(&format!(
        "[source.gh]\nkind = \"github\"\nrepo = \"acme/app\"\napi_url = \"{api_url}\"\n{every}\n{keys}\n"
    ));
    scene
}

/// Why the source is unknown, which it must be.
#[track_caller]
fn unknown(scene: &Scene) -> String {
    let ready = scene.json(&["ready"]);
    assert_eq!(column(&ready["ready"], "id"), [""; 0]);
    assert_eq!(scene.json(&["supply"])["verdict"], "unknown");
    column(&ready["problems"], "message").concat()
}

/// All that the files in and below `folder` hold.
fn contents(folder: &std::path::Path) -> String {
    let content = |entry: std::io::Result<std::fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => contents(&path),
        path => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned(),
    };
    std::fs::read_dir(folder).unwrap().map(content).collect()
}
