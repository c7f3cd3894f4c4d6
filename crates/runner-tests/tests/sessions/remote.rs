use std::time::Duration;

use weir_runner::{Control, Error, Isolation, Remote};

use crate::scene::{Scene, eventually, is_alive};

fn with_remote(timeout: Duration) -> Scene {
    let mut scene = Scene::new();
    scene.sh(r#"git clone -q --bare . "$OUT/remote"; git remote add origin "$OUT/remote""#);
    let remote = Some(Remote { name: "origin".into(), timeout });
    scene.runner.git = Some(Isolation { remote, ..scene.isolation("main") });
    scene
}

#[test]
fn a_remote_that_never_answers_times_out_and_leaves_no_process() {
    let scene = with_remote(Duration::from_secs(2));
    scene.sh(r#"git config remote.origin.uploadPack "echo \$\$ > $OUT/pid; exec sleep 600; :""#);
    let error = scene.runner.fetch(&Control::new()).unwrap_err().to_string();
    assert!(error.contains("timed out after 2s"), "{error}");
    let pid = scene.trace("pid");
    eventually("the transport ends", || !is_alive(&pid));
}

#[test]
fn a_push_that_finds_a_successors_commit_asks_the_fence_again() {
    let scene = with_remote(Duration::from_secs(60));
    scene.run("echo stale > stale");
    // The lease ends just after it was last confirmed, and the successor is quick.
    let asked = std::cell::Cell::new(false);
    let fence = || {
        let is_first = !asked.replace(true);
        if is_first {
            scene.sh(r#"cd "$OUT"; git clone -q remote next; cd next
                        git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m Successor
                        git push -q origin HEAD:weir/tasks/one"#);
        }
        is_first
    };
    let pushed = scene.runner.push(&scene.job("one").work, &fence, &Control::new());
    assert!(matches!(pushed, Err(Error::Stopped)), "{pushed:?}");
    assert_eq!(scene.sh(r#"git -C "$OUT/remote" log --format=%s weir/tasks/one"#), "Successor\nStart");
}

#[test]
fn the_users_settings_add_nothing_to_a_fetch_or_a_push() {
    let scene = with_remote(Duration::from_secs(60));
    scene.sh("git tag -a -m Private private; git config push.followTags true; git config push.gpgSign true
              git config fetch.prune true; git config fetch.pruneTags true");
    scene.run("echo a > a");
    scene.runner.push(&scene.job("one").work, &|| true, &Control::new()).unwrap();
    scene.runner.fetch(&Control::new()).unwrap();
    assert_eq!(scene.sh("git tag"), "private");
    assert_eq!(
        scene.sh(r#"git -C "$OUT/remote" for-each-ref --format='%(refname:short)'"#),
        "main\nweir/tasks/one"
    );
}
